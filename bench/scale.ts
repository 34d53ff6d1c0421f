// A plan that changes nothing, of 200 native VMs and of 2,000.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { failed } from "../src/engines/core/call.ts";
import { Runtime } from "../src/engines/core/runtime.ts";
import { conform } from "../src/engines/core/state.ts";
import { decodePrivate, encodePrivate } from "../src/engines/terraform/values.ts";
import { guestData } from "../src/guest/private-data.ts";
import { provider } from "../src/provider/provider.ts";
import { PrivateStore } from "../src/schema/private-data.ts";
import { type Cluster, startCluster } from "./support/cluster.ts";
import { FIRST_VMID, fleet, names, onServer, TYPES } from "./support/configurations.ts";
import { DROVER } from "./support/contenders.ts";
import { printTable } from "./support/measure.ts";
import { COSTS, costs, loginFor, Project, type Sample, sampled, verdict } from "./support/project.ts";

const [SMALL, LARGE] = [200, 2000];
const STATE = "terraform.tfstate";

const one = new Project(fleet("native", 1, "stopped"), DROVER.native, await startCluster());
await one.apply();
const model = JSON.parse(readFileSync(join(one.folder, STATE), "utf8"));

/** An apply of thousands takes the engine many minutes, so the state of that one VM is read afresh for each on the server. */
async function stateOf(cluster: Cluster, count: number): Promise<object> {
  const [resource] = model.resources;
  const [first] = resource.instances;
  const holder = { private: new PrivateStore(decodePrivate(Buffer.from(first.private, "base64"))) };
  const { owned, created } = guestData.read(holder) ?? {};
  guestData.write(holder, { owned, created });
  const runtime = new Runtime(provider, { env: loginFor("native", cluster), log: () => {} });
  await runtime.configure(conform(provider.attributes, {}));
  const instances = names(count).map(async (name, index) => {
    const prior = { ...first.attributes, name, vm_id: FIRST_VMID + index, guest_identity: null, cluster_id: null };
    const read = await runtime.read(TYPES.native, prior, { private: holder.private.values });
    if (!read.state || failed(read.diagnostics)) throw new Error(`${name}: ${JSON.stringify(read.diagnostics)}`);
    const data = Buffer.from(encodePrivate(read.private)).toString("base64");
    return { ...first, index_key: index, attributes: read.state, private: data };
  });
  return { ...model, resources: [{ ...resource, instances: await Promise.all(instances) }] };
}

const samplers = new Map<number, () => Promise<Sample>>();
for (const count of [SMALL, LARGE]) {
  const cluster = await startCluster([onServer(count)]);
  const project = new Project(fleet("native", count, "stopped"), DROVER.native, cluster);
  writeFileSync(join(project.folder, STATE), JSON.stringify(await stateOf(cluster, count)));
  samplers.set(count, () => project.plan());
}
const of = await sampled(1, samplers);

printTable([["", ...COSTS], ...[SMALL, LARGE].map((count) => [`${count} VMs`, ...costs(of(count))])]);
const [ratio, { megabytes }] = [of(LARGE).providerCpu / of(SMALL).providerCpu, of(LARGE)];
console.log();
verdict("The provider's CPU at most 11 times", ratio.toFixed(1), ratio <= 11);
verdict("Under 150 MB", megabytes.toFixed(0), megabytes < 150);
process.exit();
