// A Pulumi plugin that does nothing: it echoes inputs, and never finds a change.
import type { AddressInfo } from "node:net";
import { DiffResponse_Changes, ResourceProvider } from "../../src/engines/gen/pulumi/provider_pb.ts";
import { createGrpcServer, routesOf } from "../../src/engines/grpc.ts";

const server = createGrpcServer(
  routesOf(ResourceProvider, {
    handshake: () => ({ acceptSecrets: true }),
    getPluginInfo: () => ({ version: "99.0.0" }),
    checkConfig: ({ news }) => ({ inputs: news }),
    diffConfig: () => ({}),
    configure: () => ({ acceptSecrets: true, supportsPreview: true }),
    check: ({ news }) => ({ inputs: news }),
    diff: () => ({ changes: DiffResponse_Changes.NONE }),
    create: ({ properties }) => ({ id: "1", properties }),
    cancel: () => ({}),
  }),
);
server.listen(0, "127.0.0.1", () => console.log((server.address() as AddressInfo).port));
