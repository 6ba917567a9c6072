-- What the first release stored in PostgreSQL. Never make it again: a new format adds its own file.
CREATE TABLE public.lab_orders (
    trial character varying(64) NOT NULL
);
CREATE TABLE public.lab_runs (
    trial character varying(64) NOT NULL,
    run character varying(32) NOT NULL,
    status integer NOT NULL
);
CREATE TABLE public.lab_trials (
    trial character varying(64) NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    state character varying(8) DEFAULT 'new'::character varying NOT NULL
);
CREATE TABLE public.onceform_dedup (
    scope bytea NOT NULL,
    id bytea NOT NULL,
    caller bytea NOT NULL,
    content bytea NOT NULL,
    format bigint NOT NULL,
    result bytea NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.onceform_store (
    id bytea NOT NULL,
    is_token bigint NOT NULL,
    expires_at bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.shop_orders_v1 (
    number character varying(16) NOT NULL,
    visitor character varying(32) NOT NULL,
    placed_ms bigint NOT NULL,
    product character varying(200) NOT NULL,
    quantity bigint NOT NULL,
    total_cents bigint NOT NULL,
    name character varying(200) NOT NULL,
    address character varying(200) NOT NULL,
    note character varying(200) NOT NULL,
    note_version bigint NOT NULL,
    state character varying(16) NOT NULL
);
CREATE TABLE public.shop_wallets_v1 (
    visitor character varying(32) NOT NULL,
    cents bigint NOT NULL,
    CONSTRAINT shop_wallets_v1_cents_check CHECK ((cents >= 0))
);
INSERT INTO public.lab_runs VALUES ('4b78b49de4c6cecb51fcd0e6e9d4936109c3318fe41f8eca22b356270056768f', '767f242726daec14490b7a94a3d2940c', 200);
INSERT INTO public.lab_runs VALUES ('c18cc63772219bb51301d5a13e88fa81abbde3fdeffb4ffd884eb5100de1699b', 'beb2b0c4e81a1fe7a92298fdd651b5c0', 200);
INSERT INTO public.onceform_dedup VALUES ('shop-changes', '-Yw4YuwBCWBqkcBMCGWXEA', '\x99314979f91b0109244938a1acb53ac6', '\x6fa8f082bc76669658a5438f4e59c0123fcd6250', 1, '{"Placed":{"number":"F98C-3862-EC01","product":"Stoneware mug","quantity":2,"total_cents":4800,"name":"Ada","address":"1 Loop Lane","note":"","note_version":0,"cancelled":false}}', 1798912796098);
INSERT INTO public.onceform_dedup VALUES ('shop-changes', '2SwBBvUUk8e3J8h5V_QfwA', '\x99314979f91b0109244938a1acb53ac6', '\x6fa8f082c8439268b63d61e72d44dc0ba6437c90', 1, '{"Placed":{"number":"D92C-0106-F514","product":"Pour-over kettle","quantity":1,"total_cents":6400,"name":"Ada","address":"1 Loop Lane","note":"","note_version":0,"cancelled":false}}', 1798912796123);
INSERT INTO public.onceform_dedup VALUES ('shop-changes', 'idaAWE79JHDL1DWlBearwA', '\x99314979f91b0109244938a1acb53ac6', '\x6fa8f082ca95eb8c5ffa69f0adfd20382b7c80d0', 1, '1', 1798912796135);
INSERT INTO public.onceform_dedup VALUES ('shop-changes', 'tACFslYDGkjf3RSQthPE_w', '\x99314979f91b0109244938a1acb53ac6', '\x6fa8f082d02e243c98269115e2fd1288278a4611', 1, 'null', 1798912796142);
INSERT INTO public.onceform_dedup VALUES ('lab-dedup', 'c18cc63772219bb51301d5a13e88fa81abbde3fdeffb4ffd884eb5100de1699b', '\x', '\xaf1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262', 1, '{"id":"beb2b0c4e81a1fe7a92298fdd651b5c0","status":200}', 1798912796156);
INSERT INTO public.onceform_store VALUES ('generation', 0, 9223372036854775807, '\x01cd8aa14737bdcd243030303030303031');
INSERT INTO public.onceform_store VALUES ('\xf98c3862ec0109606a91c04c08659710', 0, 1798999196104, '\x01026fa8f082bc76669658a5438f4e59c0123fcd62506800c8000c636f6e74656e742d74797065106170706c69636174696f6e2f6a736f6e0d63616368652d636f6e74726f6c11707269766174652c206e6f2d6361636865007b226e756d626572223a22463938432d333836322d45433031222c2270726f64756374223a2253746f6e6577617265206d7567222c227175616e74697479223a322c22746f74616c5f63656e7473223a343830302c226e616d65223a22416461222c2261646472657373223a2231204c6f6f70204c616e65222c226e6f7465223a22222c226e6f74655f76657273696f6e223a302c2263616e63656c6c6564223a66616c73657d');
INSERT INTO public.onceform_store VALUES ('\xd92c0106f51493c7b727c87957f41fc0', 0, 1798999196129, '\x01026fa8f082c8439268b63d61e72d44dc0ba6437c906800c8000c636f6e74656e742d74797065106170706c69636174696f6e2f6a736f6e0d63616368652d636f6e74726f6c11707269766174652c206e6f2d6361636865007b226e756d626572223a22443932432d303130362d46353134222c2270726f64756374223a22506f75722d6f766572206b6574746c65222c227175616e74697479223a312c22746f74616c5f63656e7473223a363430302c226e616d65223a22416461222c2261646472657373223a2231204c6f6f70204c616e65222c226e6f7465223a22222c226e6f74655f76657273696f6e223a302c2263616e63656c6c6564223a66616c73657d');
INSERT INTO public.onceform_store VALUES ('\x89d680584efd2470cbd435a505e6abc0', 0, 1798999196136, '\x01026fa8f082ca95eb8c5ffa69f0adfd20382b7c80d06800c8000c636f6e74656e742d74797065106170706c69636174696f6e2f6a736f6e0d63616368652d636f6e74726f6c11707269766174652c206e6f2d63616368650031');
INSERT INTO public.onceform_store VALUES ('\xb40085b256031a48dfdd1490b613c4ff', 0, 1798999196147, '\x01026fa8f082d02e243c98269115e2fd1288278a46116800c8000c636f6e74656e742d74797065106170706c69636174696f6e2f6a736f6e0d63616368652d636f6e74726f6c11707269766174652c206e6f2d6361636865006e756c6c');
INSERT INTO public.onceform_store VALUES ('\x129f85e64acdec8b5c0ab2588c5bec9f', 0, 1798999196152, '\x01026fa8f0823242e0d68719667d7d101e9721ec923e6800c8000c636f6e74656e742d74797065106170706c69636174696f6e2f6a736f6e007b2272756e223a223736376632343237323664616563313434393062376139346133643239343063222c22747269616c223a226b65796564227d');
INSERT INTO public.shop_orders_v1 VALUES ('F98C-3862-EC01', '0123456789abcdef0123456789abcdef', 1798912796101, 'Stoneware mug', 2, 4800, 'Ada', '1 Loop Lane', '玄関に 🙂', 1, 'placed');
INSERT INTO public.shop_orders_v1 VALUES ('D92C-0106-F514', '0123456789abcdef0123456789abcdef', 1798912796126, 'Pour-over kettle', 1, 6400, 'Ada', '1 Loop Lane', '', 0, 'cancelled');
INSERT INTO public.shop_wallets_v1 VALUES ('0123456789abcdef0123456789abcdef', 995200);
ALTER TABLE ONLY public.lab_orders
    ADD CONSTRAINT lab_orders_pkey PRIMARY KEY (trial);
ALTER TABLE ONLY public.lab_runs
    ADD CONSTRAINT lab_runs_pkey PRIMARY KEY (trial, run);
ALTER TABLE ONLY public.lab_trials
    ADD CONSTRAINT lab_trials_pkey PRIMARY KEY (trial);
ALTER TABLE ONLY public.onceform_dedup
    ADD CONSTRAINT onceform_dedup_pkey PRIMARY KEY (scope, id);
ALTER TABLE ONLY public.onceform_store
    ADD CONSTRAINT onceform_store_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.shop_orders_v1
    ADD CONSTRAINT shop_orders_v1_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.shop_orders_v1
    ADD CONSTRAINT shop_orders_v1_visitor_placed_ms_number_key UNIQUE (visitor, placed_ms, number);
ALTER TABLE ONLY public.shop_wallets_v1
    ADD CONSTRAINT shop_wallets_v1_pkey PRIMARY KEY (visitor);
CREATE INDEX onceform_dedup_age ON public.onceform_dedup USING btree (scope, created_at);
CREATE INDEX onceform_store_expiry ON public.onceform_store USING btree (is_token, expires_at);
