import type { Job } from "../../model/tasks.ts";
import { localVnets } from "../sdn/state.ts";
import { type Interfaces, networkOf, portsOf, vlanOf } from "./interfaces.ts";

const RELOAD_MS = 400;

/** What starts on its own, and all that it rests on. */
function broughtUp(all: Interfaces): Set<string> {
  const up = new Set([...all].filter(([, { autostart }]) => autostart).map(([name]) => name));
  for (const name of up) {
    const stanza = all.get(name) ?? {};
    for (const below of [...portsOf(stanza), vlanOf(name, stanza).parent]) if (below) up.add(below);
  }
  return up;
}

/** Puts a node's staged interfaces and the running SDN configuration into effect. */
export async function reloadNetwork(job: Job): Promise<void> {
  const { cluster, node } = job;
  const network = networkOf(node);
  network.current = network.staged ?? network.current;
  network.staged = undefined;
  await job.sleep(RELOAD_MS);
  const vnets = localVnets(cluster, node);
  network.active = broughtUp(network.current);
  const own = [...network.current]
    .filter(([name, { type }]) => type === "bridge" && network.active.has(name))
    .map(([name, { mtu }]) => ({ name, mtu }));
  const bridges = [...own, ...vnets.map(({ name, zone }) => ({ name, mtu: zone.mtu }))];
  node.bridges.clear();
  for (const { name } of bridges) node.bridges.add(name);
  node.bridgeMtus = new Map(bridges.flatMap(({ name, mtu }) => (mtu ? [[name, Number(mtu)]] : [])));
}
