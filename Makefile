PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
BINARIES := covey coveyd covey-worker
export CGO_ENABLED := 0

.PHONY: build install uninstall packages test demo bench lint generate clean

build:
	go build -ldflags='-s -w' -o bin/ $(addprefix ./cmd/,$(BINARIES))
ifeq ($(shell go env GOOS),darwin)
	GOOS=linux go build -ldflags='-s -w' -o bin/covey-worker-linux ./cmd/covey-worker
endif

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install $(addprefix bin/,$(BINARIES)) $(wildcard bin/covey-worker-linux) "$(DESTDIR)$(PREFIX)/bin"

uninstall:
	cd "$(DESTDIR)$(PREFIX)/bin" && rm -f $(BINARIES) covey-worker-linux

packages:
	@scripts/install-packages

test: packages build
	COVEY_TEST_BIN="$(CURDIR)/bin" go test -timeout 30m work

demo: packages build
	go run ./e2e/demo -bin bin

bench: packages build
	go run ./e2e/bench -bin bin $(JOBS)

.tools/built: tools/go.mod tools/go.sum
	cd tools && GOWORK=off go build -o ../.tools/ tool
	touch $@

generate: .tools/built
	.tools/buf format -w
	.tools/buf generate

lint: .tools/built
	go vet work
	.tools/golangci-lint run ./... ./e2e/...
	.tools/workflowcheck ./workflows/...
	.tools/buf lint
	.tools/buf format --diff --exit-code

clean:
	rm -rf bin .tools

.PHONY: cluster test-cluster

cluster: build
	go run ./e2e/cluster/up -bin bin -settings "$(SETTINGS)"

test-cluster: packages build
	COVEY_TEST_CLUSTER=1 COVEY_TEST_BIN="$(CURDIR)/bin" go test -count=1 -timeout 20m ./e2e/cluster/... ./sandbox/docker ./deploy

.PHONY: chaos
chaos: packages build
	COVEY_TEST_BIN="$(CURDIR)/bin" go test -timeout 3h -v -run FaultCampaign ./e2e -kills $(or $(KILLS),1000) -seed $(or $(SEED),1)
