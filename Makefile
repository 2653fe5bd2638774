# Every target installs what it needs, at locked versions and without root, into ~/.cache/pingless and build/.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DELETE_ON_ERROR:
.NOTPARALLEL:
.SILENT:
.PHONY: build demo test bench fuzz format clean basics

export PATH := $(CURDIR)/build/venv/bin:$(CURDIR)/build/tools/lab/bin:$(PATH)
JDK := $(CURDIR)/build/tools/jdk
GRADLE := JAVA_HOME="$(JDK)/lib/jvm" "$(JDK)/bin/gradle" --project-dir agent
LAB := build/bin/pingless-lab --
AGENT_SOURCES := $(shell find agent schema -name build -prune -o -name '.*' -prune -o \
	\( -path '*/src/main*' -o -name '*.kts' -o -name '*.toml' -o -name '*.proto' -o -name '*.properties' \) -print)

## Leaves the launchers in build/bin.
build: basics build/agent/.built
	deploy/toolchain/venv.sh demo
	ln -sfn ../venv/bin/pingless build/bin/pingless

basics:
	deploy/toolchain/check-basics.sh

build/tools/%: deploy/toolchain/%.lock
	deploy/toolchain/install.sh $* $@
	touch $@/

build/agent/.built: $(AGENT_SOURCES) deploy/toolchain/assemble.sh build/tools/jdk
	echo "Building the agent and the lab" >&2
	$(GRADLE) :linux:installDist :lab:installDist >&2
	deploy/toolchain/assemble.sh
	touch $@
