-- Each followed table and its descendants. $1, $2 and $3 are the schemas, tables
-- and columns, and $4 is the publication. It reads only catalogs, so it waits for
-- no lock on the tables, as pg_publication_tables would.
WITH RECURSIVE tree AS (
    SELECT e.n - 1 AS entry, e.id_column::name, c.oid, true AS root
    FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY e (schema_name, table_name, id_column, n)
    JOIN pg_namespace s ON s.nspname = e.schema_name::name
    JOIN pg_class c ON c.relnamespace = s.oid AND c.relname = e.table_name::name
    UNION
    SELECT entry, id_column, inhrelid, false FROM tree JOIN pg_inherits ON inhparent = tree.oid
)
SELECT entry, c.relkind::text, c.relpersistence = 'p',
       EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indisvalid AND indimmediate),
       replica.columns IS NOT NULL,
       current_setting('server_version_num')::int >= 180000 AND EXISTS (
           SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (replica.columns) AND attgenerated <> ''),
       coalesce(a.attgenerated <> '', false), coalesce(a.attnum = ANY (replica.columns), false),
       c.oid, format('%s.%I', c.relnamespace::regnamespace, c.relname), coalesce(quote_ident(a.attname), ''), id_column::text,
       coalesce(format_type(base.oid, -1), ''), coalesce(base.typcategory IN ('S', 'E'), false), coalesce(base.typcategory = 'E', false),
       coalesce(base.typname = 'citext' OR NOT (SELECT collisdeterministic FROM pg_collation WHERE oid = a.attcollation), false),
       coalesce(published.memberships, ''), coalesce(published.filtered, false)
FROM tree
JOIN pg_class c USING (oid)
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = id_column AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN LATERAL (
    WITH RECURSIVE domains AS (
        SELECT oid, typname, typcategory, typbasetype FROM pg_type WHERE oid = a.atttypid
        UNION ALL
        SELECT t.oid, t.typname, t.typcategory, t.typbasetype FROM domains d JOIN pg_type t ON t.oid = d.typbasetype
    )
    SELECT * FROM domains WHERE typbasetype = 0
) base ON true
CROSS JOIN LATERAL (
    SELECT CASE c.relreplident
        WHEN 'f' THEN ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
        -- The columns after indnkeyatts are those of INCLUDE, which are no part of the identity.
        ELSE (SELECT (indkey::int2[])[0:indnkeyatts - 1] FROM pg_index
              WHERE indrelid = c.oid AND indisvalid AND indimmediate
                AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
    END AS columns
) replica
CROSS JOIN LATERAL (
    -- Postgres 14 has neither prqual nor prattrs.
    SELECT string_agg(r.oid::text, ',' ORDER BY r.oid) AS memberships,
           bool_or(jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}') AS filtered
    FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    WHERE p.pubname = $4 AND r.prrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)))
) published
ORDER BY entry, root DESC, c.oid
