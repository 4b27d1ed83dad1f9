/* signals.h: keeps signals from ending the monitor, which has a report to write. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include "collect/collector.h"

/* From now on, a signal or a child's death is noted and rings the channel's doorbell. */
void signals_catch(struct channel *channel);

/* Tells the collector of those noted. If `forward`, the program gets the ones that missed it. */
void signals_deliver(struct collector *collector, bool forward);

#endif
