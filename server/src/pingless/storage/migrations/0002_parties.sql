-- A domain's party and category are functions, not columns. So a correction or a new list applies to every row at
-- once, ingest pays nothing, and a deleted device leaves no name behind. docs/reference/parties.md states the rule.

CREATE TYPE party AS ENUM ('first', 'third');

-- The public suffix list's rules, such as `co.uk`, `*.ck` and `!www.ck`, and the release that they came in.
CREATE TABLE public_suffixes (
    rule    text COLLATE "C" PRIMARY KEY,
    private boolean NOT NULL
);
CREATE TABLE public_suffix_version (
    version text NOT NULL
);

-- An app that ends in * stands for every app that begins so. A domain covers its subdomains.
CREATE TABLE party_corrections (
    app    text COLLATE "C" NOT NULL,
    domain text COLLATE "C" NOT NULL,
    party  party NOT NULL,
    PRIMARY KEY (domain, app)
);

CREATE TABLE tracker_domains (
    list     text COLLATE "C" NOT NULL,
    domain   text COLLATE "C" NOT NULL,
    category text COLLATE "C" NOT NULL,
    PRIMARY KEY (domain, category, list)
);

-- The functions are PL/pgSQL, which plans each query once for a connection.

-- {a.b.c, b.c, c} for a.b.c.
CREATE FUNCTION domain_suffixes(name text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    suffixes text[];
BEGIN
    name := rtrim(lower(name COLLATE "C"), '.');
    LOOP
        suffixes := suffixes || name;
        EXIT WHEN strpos(name, '.') = 0;
        name := substr(name, strpos(name, '.') + 1);
    END LOOP;
    RETURN suffixes;
END $$;

-- How many labels a name's public suffix has: by the whole list, and by the registries' rules alone.
CREATE FUNCTION public_suffix_labels(name text, OUT listed integer, OUT registry integer)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    suffixes text[] COLLATE "C" := domain_suffixes(name);
    rules text[] COLLATE "C" := suffixes;
    suffix text;
    matched record;
    labels integer;
BEGIN
    FOREACH suffix IN ARRAY suffixes LOOP
        rules := rules || ARRAY['*.' || suffix, '!' || suffix];
    END LOOP;
    listed := 1;
    registry := 1;
    FOR matched IN SELECT rule, private FROM public_suffixes WHERE rule = ANY (rules) LOOP
        labels := least(cardinality(string_to_array(matched.rule, '.')), cardinality(suffixes));
        IF starts_with(matched.rule, '!') THEN
            listed := labels - 1;
            registry := least(CASE WHEN matched.private THEN registry END, listed);
            RETURN;
        END IF;
        listed := greatest(listed, labels);
        IF NOT matched.private THEN
            registry := greatest(registry, labels);
        END IF;
    END LOOP;
END $$;

-- The words of an app's name that can name a domain. The first is taken for its maker.
CREATE FUNCTION app_words(app text) RETURNS text[] LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    -- These name nobody.
    generic CONSTANT text[] := '{com,org,net,edu,gov,info,biz,xyz,dev,www,air,android,androidx,linux,app,apps,
        application,appimage,bin,exe,cli,client,daemon,desktop,mobile,phone,tablet,main,core,lite,free,pro,plus,beta,
        debug,release,prod,service,services,system,remote,http,https,helper,api,cdn,web}';
    -- These can name a maker, but after one they only say what the app does.
    nouns CONSTANT text[] := '{audio,bank,book,books,browser,calendar,camera,chat,clock,cloud,contacts,docs,drive,email,
        files,fitness,game,games,health,home,launcher,live,mail,maps,market,media,messages,messenger,mobi,music,news,
        notes,online,photo,photos,play,player,radio,reader,search,shop,shopping,social,sport,sports,store,travel,video,
        videos,wallet,weather}';
    labels text[] := string_to_array(lower(app COLLATE "C"), '.');
    reversed text;
    suffix_labels integer;
    label text;
    word text;
    words text[] := '{}';
BEGIN
    -- The Play Store's name predates Google's own prefix.
    IF app = 'com.android.vending' THEN
        RETURN '{google}';
    END IF;
    IF cardinality(labels) > 1 THEN
        FOREACH label IN ARRAY labels LOOP
            reversed := concat_ws('.', label, reversed);
        END LOOP;
        suffix_labels := (public_suffix_labels(reversed)).listed;
        IF suffix_labels BETWEEN 2 AND cardinality(labels) - 1 THEN
            labels := labels[suffix_labels + 1:];
        -- A longer first label may be a top-level domain and still the maker, as in bbc.mobile.news.
        ELSIF length(labels[1]) = 2 THEN
            labels := labels[2:];
        END IF;
    END IF;
    FOREACH label IN ARRAY labels LOOP
        FOREACH word IN ARRAY translate(label, '-_ ', '') || string_to_array(translate(label, '_ ', '--'), '-') LOOP
            CONTINUE WHEN word = '' OR word = ANY (generic || words);
            CONTINUE WHEN words <> '{}' AND (length(word) < 4 OR word = ANY (nouns));
            words := words || word;
        END LOOP;
    END LOOP;
    RETURN words;
END $$;

-- Whether a domain's label is the word with an affix such as `cdn`.
CREATE FUNCTION label_extends(label text, word text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    affixes CONSTANT text[] := '{api,apis,app,apps,assets,cdn,content,images,img,mail,media,mobile,services,static,
        usercontent,video}';
BEGIN
    RETURN length(word) >= 3 AND (
        starts_with(label, word) AND substr(label, length(word) + 1) = ANY (affixes)
        OR right(label, length(word)) = word AND left(label, -length(word)) = ANY (affixes)
    );
END $$;

CREATE FUNCTION party_of(app text, domain text) RETURNS party LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    suffixes text[] COLLATE "C" := domain_suffixes(domain);
    corrected party;
    words text[];
    word text;
    suffix record;
    registered text;
    holder text;
BEGIN
    SELECT c.party INTO corrected
    FROM party_corrections AS c
    WHERE c.domain = ANY (suffixes)
        AND (c.app = party_of.app OR right(c.app, 1) = '*' AND starts_with(party_of.app, left(c.app, -1)))
    ORDER BY length(c.domain) DESC, c.app = party_of.app DESC, length(c.app) DESC
    LIMIT 1;
    IF FOUND THEN
        RETURN corrected;
    END IF;

    words := app_words(app);
    suffix := public_suffix_labels(domain);
    -- In alice.github.io, github is registered and alice is the holder. Under a registry's suffix they are one.
    registered := split_part(suffixes[1], '.', -suffix.registry - 1);
    holder := coalesce(nullif(split_part(suffixes[1], '.', -suffix.listed - 1), ''), registered);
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

-- Null while no list is loaded, since nothing is then known about any domain.
CREATE FUNCTION category_of(domain text) RETURNS text LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    suffix text COLLATE "C";
    listed text;
BEGIN
    FOREACH suffix IN ARRAY domain_suffixes(domain) LOOP
        SELECT t.category INTO listed FROM tracker_domains AS t WHERE t.domain = suffix ORDER BY t.category LIMIT 1;
        IF FOUND THEN
            RETURN listed;
        END IF;
    END LOOP;
    RETURN CASE WHEN EXISTS (SELECT FROM tracker_domains) THEN 'unlisted' END;
END $$;
