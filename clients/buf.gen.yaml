version: v2
inputs:
  - directory: proto
    paths: [proto/covey/v1]
plugins:
  - local: clients/node_modules/.bin/protoc-gen-es
    out: clients/typescript/src/gen
    opt: [target=ts, import_extension=js]
  - local: [node, clients/node_modules/.cache/reference.mjs]
    out: docs
    strategy: all
    opt: target=ts
