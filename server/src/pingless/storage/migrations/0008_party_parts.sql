-- The rule is unchanged. Most of its time went on an app's words and a domain's public suffix, and a study has far
-- fewer apps and domains than pairs of them, so a query may now pass those in.

CREATE FUNCTION party_from_parts(app text, domain text, words text[], listed integer, registry integer) RETURNS party
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    suffixes text[] COLLATE "C" := domain_suffixes(domain);
    corrected party;
    word text;
    registered text;
    holder text;
BEGIN
    SELECT c.party INTO corrected
    FROM party_corrections AS c
    WHERE c.domain = ANY (suffixes)
        AND (c.app = party_from_parts.app
            OR right(c.app, 1) = '*' AND starts_with(party_from_parts.app, left(c.app, -1)))
    ORDER BY length(c.domain) DESC, c.app = party_from_parts.app DESC, length(c.app) DESC
    LIMIT 1;
    IF FOUND THEN
        RETURN corrected;
    END IF;

    -- In alice.github.io, github is registered and alice is the holder. Under a registry's suffix they are one.
    registered := split_part(suffixes[1], '.', -registry - 1);
    holder := coalesce(nullif(split_part(suffixes[1], '.', -listed - 1), ''), registered);
    FOREACH word IN ARRAY words LOOP
        IF label_extends(replace(registered, '-', ''), word) THEN
            RETURN 'first';
        END IF;
        -- Anyone can take any name under a company's suffix, so only the maker's counts there.
        CONTINUE WHEN holder <> registered AND word <> words[1];
        IF word = replace(holder, '-', '') OR label_extends(replace(holder, '-', ''), word)
            OR word = words[1] AND length(word) >= 3 AND word = split_part(holder, '-', 1) THEN
            RETURN 'first';
        END IF;
    END LOOP;
    RETURN 'third';
END $$;

CREATE OR REPLACE FUNCTION party_of(app text, domain text) RETURNS party LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    suffix record := public_suffix_labels(domain);
BEGIN
    RETURN party_from_parts(app, domain, app_words(app), suffix.listed, suffix.registry);
END $$;
