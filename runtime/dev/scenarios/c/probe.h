// Finds out exactly which cells a call uses.
//
// A map has a letter for each cell: `r` if the call reads it, `w` if it writes it, `.` if neither; a `|` parts the maps
// of the two ranks. A probe gives each cell one access that conflicts with its letter, and the strongest that does not.
// It prints how many conflicts the calling line must have.
#include "rig.h"

static void probe(int line, const char *map) {
    if (rank == 1 && strchr(map, '|')) map = strchr(map, '|') + 1;
    int conflicts = 0, len = strcspn(map, "|");
    for (int cell = 0; cell < CELLS; cell++) {
        char letter = cell < len ? map[cell] : '.';
        conflicts += letter != '.';
        if (letter == 'w') stream_reads(cell, 1);
        if (letter == 'r') stream_writes(cell, 1);
        if (letter == 'r') stream_reads(cell, 1); // harmless
        if (letter == '.') stream_writes(cell, 1); // harmless
    }
    printf("line %d has %d\n", line, conflicts);
}

// Only these cells are in flight now.
#define PENDING(map) (probe(__LINE__, map), synchronize())
