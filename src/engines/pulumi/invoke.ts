import type { JsonObject } from "@bufbuild/protobuf";
import { isKnown } from "../../schema/values.ts";
import type { InvokeRequest } from "../gen/pulumi/provider_pb.ts";
import { validate } from "./check.ts";
import type { Plugin } from "./plugin.ts";
import type { Failure } from "./report.ts";
import { withSecrets } from "./secrets.ts";
import { shapeOf } from "./shape.ts";
import { toOutputs } from "./translate.ts";
import { pack, unpack } from "./wire.ts";

/** Reads a data source. */
export async function invoke(
  plugin: Plugin,
  request: InvokeRequest,
): Promise<{ return?: JsonObject; failures?: Failure[] }> {
  const { runtime } = plugin;
  const member = plugin.member("functions", request.tok);
  const shape = shapeOf((await runtime.type("dataSources", member.type)).attributes, member);
  const args = unpack(request.args);
  const report = plugin.report(shape, "", args);
  const { config, failures } = await validate(shape, args.values, report, (each) =>
    runtime.validate("dataSources", member.type, each),
  );
  if (failures.length > 0) return { failures };
  if (!isKnown(config)) return { return: {} };
  const { state, diagnostics } = await runtime.readData("dataSources", member.type, config, {
    progress: report.progress,
  });
  await report.settle(diagnostics);
  return { return: pack(withSecrets(shape, toOutputs(shape, state ?? {}), [args])) };
}
