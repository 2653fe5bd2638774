# Every target installs what it needs, at locked versions and without root, into ~/.cache/pingless and build/.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DELETE_ON_ERROR:
.NOTPARALLEL:
.SILENT:
.PHONY: build demo apk dist check test test-platforms bench notebooks extras screenshots fuzz format release-schema \
	fields-page clean basics debian

export PATH := $(CURDIR)/build/venv/bin:$(PATH)
GRADLE := tools/gradle.sh
BENCH_PATH := $(CURDIR)/build/tools/bench/bin:$(PATH)
FUZZ_SECONDS := 60
PLATFORMS ?= containers art linux-5.10 arm64 arm64-16k arm32
IS_DEBIAN_ON_X86 := { grep -qsx ID=debian /etc/os-release && [[ $$(uname -m) == x86_64 ]]; }
LAB := build/bin/pingless-lab --
WITH_PALETTE := import sys, PIL.Image as I; \
	I.open(sys.argv[1]).convert("RGB").quantize(256).save(sys.argv[2], optimize=True)
AGENT_SOURCES := $(shell find agent lab schema -name build -prune -o -path agent/android -prune -o -name '.*' -prune -o \
	\( -path '*/src/main*' -o -name '*.kts' -o -name '*.toml' -o -name '*.proto' -o -name '*.properties' \) -print)

## Leaves the launchers in build/bin.
build: basics build/agent/.built
	tools/venv.sh demo
	ln -sfn ../venv/bin/pingless build/bin/pingless

basics:
	tools/check-basics.sh

build/tools/%: tools/%.lock
	tools/install.sh $* $@
	touch $@/

build/tools/trackhar: tools/trackhar/package.json tools/trackhar/package-lock.json build/tools/node
	mkdir -p $@
	cp $(filter %.json,$^) $@
	PATH="$(CURDIR)/build/tools/node/bin:$$PATH" npm ci --prefix $@ --ignore-scripts --no-audit --no-fund --silent
	touch $@

build/agent/.built: $(AGENT_SOURCES) tools/assemble.sh build/tools/jdk
	echo "Building the agent and the lab (about two minutes the first time)" >&2
	$(GRADLE) $$([[ -t 2 ]] || echo --quiet) :linux:installDist :lab:installDist >&2
	tools/assemble.sh
	touch $@

## Measures curl, git and Python in a sealed test network, and prints their latency out of TimescaleDB.
demo: build build/tools/lab
	pingless setup
	$(LAB) python lab/demo.py

## Leaves the Android app in build/pingless.apk and build/pingless.aab. docs/reference/app-release.md explains signing.
apk: build/tools/jdk build/tools/android
	rm -f build/pingless.apk build/pingless.aab
	tools/android.sh :android-checks:testPackages
	tools/collect-app.sh

## Leaves the server's wheel and source package, and the Linux agent's archive, in dist/.
dist: build
	rm -rf dist
	deploy/dist.sh dist
	wc --bytes dist/* | head -n -1

## Runs every linter and type check, and the tests that take seconds.
check: basics build/tools/jdk build/tools/lint build/tools/clients build/tools/android build/tools/services
	tools/venv.sh dev
	pingless setup
	PATH="$(CURDIR)/build/tools/lint/bin:$$PATH" .ci/check.sh

## Runs every linter, type check and test.
test: dist build/tools/lab build/tools/lint build/tools/bench build/tools/clients build/tools/android \
		build/tools/cross build/tools/services build/tools/trackhar
	for name in chromium pgbouncer unbound turnserver turnutils_{stunclient,uclient}; do \
		tools/program.sh build/tools/$$name; \
	done
	tools/venv.sh dev
	pingless setup
	pingless dashboards --install
	PATH="$(CURDIR)/build/tools/lint/bin:$(BENCH_PATH)" .ci/test.sh

## Runs the engine on ART, ARM and older kernels, and Compose in real containers.
## Choose parts with PLATFORMS="art arm32"; see docs/reference/testing.md.
ENGINE_PARTS := $(filter-out containers,$(PLATFORMS))
test-platforms: debian build $(if $(ENGINE_PARTS),apk build/tools/lab) \
		$(if $(filter containers,$(PLATFORMS)),dist build/tools/services)
	tools/venv.sh dev
	pingless setup
	$(if $(ENGINE_PARTS),tools/android.sh --quiet :platforms-host:install)
	platforms/run.sh $(PLATFORMS)

debian:
	if ! $(IS_DEBIAN_ON_X86); then \
		echo "make test-platforms is built from Debian's packages, and needs Debian on x86-64. make test does not." >&2; \
		exit 1; \
	fi

## Prints each figure beside its peer. Choose parts with BENCH="--quick throughput latency".
BENCH_NEEDS_ART := $(filter phone,$(or $(filter-out --%,$(BENCH)),phone))
bench: build build/tools/lab build/tools/bench build/tools/services \
		$(if $(filter inspect,$(or $(filter-out --%,$(BENCH)),inspect)),build/tools/mitmproxy)
	$(if $(filter resolver,$(or $(filter-out --%,$(BENCH)),resolver)),tools/program.sh build/tools/unbound)
	tools/venv.sh dev
	pingless setup
	if [[ -n "$(BENCH_NEEDS_ART)" ]] && $(IS_DEBIAN_ON_X86); then \
		$(MAKE) apk; \
		tools/android.sh --quiet :platforms-host:install; \
		platforms/art/install.sh build/platforms; \
	fi
# Debian's pasta is the stronger peer: unlike conda-forge's, it has AVX2 checksums and seldom stalls.
	if grep -qsx ID=debian /etc/os-release; then debian=$$(tools/debian-package.sh passt)/usr/bin:; fi; \
	PATH="$${debian-}$(BENCH_PATH)" PYTHONPATH=lab python -m bench $(BENCH)

## Opens the analysis notebooks on the study that the PINGLESS_* variables name, or else on the default one.
notebooks: extras
	pingless notebooks

## Adds JupyterLab and Spark to build/venv.
extras: basics
	tools/venv.sh dev

## Redraws the pictures of the app, dashboards, reports and pages in docs/images, from their tests.
screenshots: basics build/tools/jdk build/tools/android
	tools/venv.sh dev
	tools/android.sh :android:testDebugUnitTest --rerun --tests '*.ui.PicturesTest'
	for name in {welcome,apps,answer,dns,next-upload}-light {app,connections,data}-dark; do \
		python -c '$(WITH_PALETTE)' agent/android/build/screenshots/$$name.png docs/images/app-$${name%-*}.png; \
	done
	tools/program.sh build/tools/chromium
	cd server && pytest --quiet tests/test_{dashboards,pages,reports,results}.py \
		-k 'a_reader_finds or every_chart or volunteer_reads or isp_learns or regulator_reads'
	for name in dashboard-findings dashboard-isp report-isp-1 report-country-1 page-invited results-country results-isp; do \
		python -c '$(WITH_PALETTE)' build/screenshots/$$name.png docs/images/$$name.png; \
	done

## Fuzzes the parsers and the TCP state machine, for FUZZ_SECONDS each.
fuzz: basics build/tools/jdk
	$(GRADLE) fuzz -PfuzzSeconds=$(FUZZ_SECONDS)

format: basics build/tools/jdk build/tools/lint
	tools/venv.sh dev
	ruff format .
	build/tools/lint/bin/buf format --write schema
	$(GRADLE) ktlintFormat

## Rewrites the manual's tables of fields from schema/fields.toml.
fields-page: basics
	tools/venv.sh demo
	python tools/write_fields_page.py docs/reference/fields.md

## Records the schema as released, once it has been shown to break nothing.
release-schema: build/tools/lint fields-page
	build/tools/lint/bin/buf breaking schema --against schema/released.binpb
	build/tools/lint/bin/buf build schema --exclude-source-info --output schema/released.binpb

clean:
	rm -rf build dist agent/build agent/*/build agent/android/*/build lab/build platforms/host/build agent/.gradle agent/.kotlin
