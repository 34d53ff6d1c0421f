// A Terraform provider that does nothing: it has Drover's schema, and hands each state back untouched.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { encode } from "@msgpack/msgpack";
import { serveService } from "../../src/engines/terraform/serve.ts";

const stored = (name: string): Buffer => readFileSync(join(process.env.IDLE_SCHEMAS ?? "", name));
const nothing = () => ({});
/** MessagePack's nil is one byte, and no object is so short. */
const isNull = (value?: { msgpack: Uint8Array }): boolean => value?.msgpack.length === 1;

void serveService(
  {
    getProviderSchema: () => stored("provider"),
    getResourceIdentitySchemas: () => stored("identities"),
    validateProviderConfig: nothing,
    validateResourceConfig: nothing,
    configureProvider: nothing,
    stopProvider: nothing,
    // The engine would take the JSON back as it is, and would read that more slowly.
    upgradeResourceState: (request) => ({
      state: { msgpack: encode(JSON.parse(Buffer.from(request.stored?.json ?? []).toString())) },
    }),
    readResource: (request) => ({ state: request.state, private: request.private }),
    planResourceChange: ({ prior, config, private: data }) => ({
      state: isNull(prior) ? config : prior,
      private: data,
      legacyTypeSystem: true,
    }),
    applyResourceChange: (request) => ({ state: request.planned, legacyTypeSystem: true }),
  },
  { env: process.env, log: () => {} },
);
