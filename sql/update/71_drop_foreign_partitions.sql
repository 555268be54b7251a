-- _leaves takes its place.
DROP FUNCTION scheduler._foreign_partitions;

