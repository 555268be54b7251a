-- What the page takes from the engine.
\ir assign.sql
SELECT $$
PLAN FRAGMENT 0
  PARTITION: RANDOM
  0:OlapScanNode
     TABLE: events
     partitions=1/1
     tabletRatio=2/2
     tabletList=1,2
     cardinality=1000
$$ AS explain \gset
