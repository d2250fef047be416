// For work in the background that runs the config's code: a processor's page, a delivery, a stage of Remembering. A
// worker that dies can write nothing, so a try is counted as lost before it starts, and the count is cleared as it ends.

/** After this many lost tries in a row, a worker runs such work one at a time, so that only the guilty keeps losing. */
export const LOSSES_TO_SUSPECT = 2;

/** More than a Run takes to fail as `crashed_worker`, so that slow work beside such a Run outlasts it. */
export const LOSSES_TO_STOP = 8;

export const ENDED_WORKERS =
  `Its last ${LOSSES_TO_STOP} tries were each lost with their worker. ` +
  "The config's code may run out of memory, end the process, block it or throw outside its promise";
