/* words.h: the spellings that saving and loading share. */
#ifndef SCHEDULE_WORDS_H
#define SCHEDULE_WORDS_H

#include "schedule/schedule.h"

#define SCHEDULE_MAGIC "unravel schedule"

/* By enum schedule_end. */
#define END_NAMES "exit", "signal", "deadlock", "hang", "stopped"
/* By the bit number of enum wake. WAKE_EXTERNAL is no step, so it has no name of its own. */
#define WAKE_NAMES "proceed", "timeout", "spurious", "proceed", "give-up"

#endif
