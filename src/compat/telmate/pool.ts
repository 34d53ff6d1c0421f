import { defineObject, legacyId } from "../../objects/index.ts";
import { poolEndpoint, poolName } from "../../resources/pools/pool.ts";
import { text } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { timeoutOf, timeouts } from "./timeouts.ts";

export const pool = defineObject({
  ...poolEndpoint("poolid"),
  description: "A resource pool, in Telmate's form.",
  legacy: true,
  id: "pools/{poolid}",
  importExample: "pools/students",
  attributes: {
    id: legacyId,
    poolid: poolName,
    comment: text("A note shown beside the pool.", {
      default: "Managed by Terraform.",
      serverDefault: "",
      codec: trimmedCodec,
    }),
    timeouts,
  },
  timeout: (state, kind) => timeoutOf(state.timeouts, kind),
});
