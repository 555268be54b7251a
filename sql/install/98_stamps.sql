-- Creates the stamp triggers.
SELECT scheduler.repair_cache();

