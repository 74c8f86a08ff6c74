version: v2
clean: true
inputs:
  - directory: proto
    paths: [proto/covey/v1]
plugins:
  - local: clients/node_modules/.bin/protoc-gen-es
    out: clients/typescript/src/gen
    opt: [target=ts, import_extension=js]
