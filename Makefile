SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DELETE_ON_ERROR:
.SILENT:

BUILD := $(CURDIR)/build
TOOLS := $(BUILD)/tools
GRADLE := JAVA_HOME=$(TOOLS)/jdk/lib/jvm $(TOOLS)/jdk/bin/gradle --project-dir agent

build/tools/%: deploy/toolchain/%.lock
	deploy/toolchain/install.sh $* $@
	touch $@/
