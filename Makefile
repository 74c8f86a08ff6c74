PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
BIN ?= bin
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell scripts/version)
BINARIES := covey coveyd covey-worker
export CGO_ENABLED := 0
BUILD = go build -ldflags='-s -w -X github.com/covey-dev/covey/clients/sdk.version=$(VERSION)'

.PHONY: build install uninstall packages test demo bench lint generate clean

build:
	$(BUILD) -o "$(BIN)/" $(addprefix ./cmd/,$(BINARIES))
ifeq ($(shell go env GOOS),darwin)
	GOOS=linux $(BUILD) -o "$(BIN)/covey-worker-linux" ./cmd/covey-worker
endif

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install $(addprefix $(BIN)/,$(BINARIES)) $(wildcard $(BIN)/covey-worker-linux) "$(DESTDIR)$(PREFIX)/bin"
	packaging/completions "$(BIN)/covey" "$(DESTDIR)$(PREFIX)/share"

uninstall:
	cd "$(DESTDIR)$(PREFIX)/bin" && rm -f $(BINARIES) covey-worker-linux
	cd "$(DESTDIR)$(PREFIX)/share" && rm -f bash-completion/completions/covey zsh/site-functions/_covey fish/vendor_completions.d/covey.fish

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
	rm -rf bin dist .tools

.PHONY: cluster test-cluster

cluster: build
	go run ./e2e/cluster/up -bin bin -settings "$(SETTINGS)"

test-cluster: packages build
	COVEY_TEST_CLUSTER=1 COVEY_TEST_BIN="$(CURDIR)/bin" go test -count=1 -timeout 20m ./e2e/cluster/... ./sandbox/docker ./deploy

.PHONY: chaos soak race

chaos: packages build
	COVEY_TEST_BIN="$(CURDIR)/bin" go test -count=1 -timeout 3h -v -run 'Fault|TemporalsDatabase|ClientsThatRace' ./e2e -kills $(or $(KILLS),1000) -seed $(or $(SEED),1) -outage 90s

soak: packages build
	COVEY_TEST_BIN="$(CURDIR)/bin" go test -count=1 -timeout 0 -v -run Soak ./e2e -soak $(or $(FOR),30m)

race: packages
	CGO_ENABLED=1 go build -race -o bin/race/ $(addprefix ./cmd/,$(BINARIES))
	COVEY_TEST_BIN="$(CURDIR)/bin/race" go test -count=1 -timeout 2h -run '$(RUN)' ./e2e

.PHONY: dist test-dist fixtures

dist: build
	packaging/dist "$(VERSION)" "$(BIN)" "$(DIST)" $(PLATFORMS)

test-dist: PLATFORMS = $(shell go env GOOS)/$(shell go env GOARCH)
test-dist: packages dist
	COVEY_TEST_DIST="$(abspath $(DIST))" COVEY_TEST_BIN="$(abspath $(BIN))" go test -count=1 -run 'TestTheArchive|TestTheDeb' ./e2e

# Records what the coming release stores, for every later one to read.
fixtures: RELEASE = $(firstword $(subst -, ,$(VERSION)))
fixtures: build
	@! git rev-parse -q --verify "refs/tags/v$(RELEASE)" >/dev/null || { echo "$(RELEASE) is released: begin the next in CHANGELOG.md" >&2; exit 1; }
	COVEY_TEST_BIN="$(abspath $(BIN))" go test -count=1 -run TestEachReleasesStore ./e2e -record $(RELEASE)
	go test -count=1 -run TestEachReleasesCheckpoints ./sandbox/checkpoint -record $(RELEASE)
	go test -count=1 -run TestServer ./services/embedded -record "$(CURDIR)/workflows/testdata/$(RELEASE).json"

.PHONY: vulnerabilities
vulnerabilities:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 -db "$(or $(VULNDB),https://vuln.go.dev)" ./cmd/...
