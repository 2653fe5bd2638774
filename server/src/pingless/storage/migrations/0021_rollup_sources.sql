-- The sources that the study had at the last refresh of the rollups. They decide which devices a diagnosis reads.
ALTER TABLE rollup_state ADD sources text[] NOT NULL DEFAULT '{}';
