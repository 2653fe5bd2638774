-- The further kinds of fact that the text names. No earlier text names any.
ALTER TABLE consents ADD facts text[] NOT NULL DEFAULT '{}';
