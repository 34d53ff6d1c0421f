# `npm run generate` turns proto/<engine>/*.proto into src/engines/gen/<engine>/*_pb.ts.
version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-es
    out: src/engines/gen
    opt: [target=ts, import_extension=ts]
