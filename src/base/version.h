/* version.h: the release that this is. */
#ifndef BASE_VERSION_H
#define BASE_VERSION_H

#define UNRAVEL_VERSION "0.1.0"

#endif
