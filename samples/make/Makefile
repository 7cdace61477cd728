# Builds each pipeline's graph, and again only when a file that it was made from has changed.
PIPEC ?= pipec
GRAPHS := build/notice.json

.PHONY: all
all: $(GRAPHS)

build/%.json: %.pipe
	$(PIPEC) build $< -o $@ --depfile $(@:.json=.d)

-include $(GRAPHS:.json=.d)
