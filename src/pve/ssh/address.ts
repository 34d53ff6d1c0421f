import { type Api, apiPath } from "../api.ts";
import { unless } from "../errors.ts";
import type { SshSettings } from "./shell.ts";

interface Interface {
  readonly address?: string;
  readonly address6?: string;
  readonly gateway?: string;
  readonly gateway6?: string;
}

/** Where a node's SSH server is: as configured, else on the interface with the default route, else by name. */
export async function addressOf(
  settings: SshSettings,
  api: Api,
  node: string,
): Promise<{ host: string; port: number }> {
  const given = settings.nodes.find(({ name }) => name.toLowerCase() === node.toLowerCase());
  if (given) return { host: given.address, port: given.port };
  if (settings.addressSource === "dns") return { host: node, port: 22 };
  const all = (await unless(api.shared<Interface[]>(apiPath`/nodes/${node}/network`), "forbidden")) ?? [];
  const found = [
    ...all.map(({ gateway, address }) => gateway && address),
    ...all.map(({ gateway6, address6 }) => gateway6 && address6),
    ...all.map(({ address }) => address),
    ...all.map(({ address6 }) => address6),
  ].find(Boolean);
  return { host: found?.replace(/\/\d+$/, "") ?? node, port: 22 };
}
