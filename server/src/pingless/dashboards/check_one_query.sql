-- Fails unless the text is exactly one statement that returns rows. Opening a cursor plans it and does not run it.
CREATE OR REPLACE FUNCTION dashboards.check_one_query(query text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    planned refcursor;
BEGIN
    OPEN planned FOR EXECUTE query;
    CLOSE planned;
EXCEPTION WHEN invalid_cursor_definition THEN
    RAISE read_only_sql_transaction USING MESSAGE = 'The study is read-only here: only a query can be run';
END
$$
