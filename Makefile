TAGS := osusergo,netgo

.PHONY: build bin/hutch
build: bin/hutch

bin/hutch:
	go build -tags $(TAGS) -o $@ ./cmd/hutch
