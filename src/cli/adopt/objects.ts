/** Finds all that `--all` adds to the guests and pools. It knows no type, and asks each one's declaration. */
import { inventory, isOffline } from "../../guest/cluster/inventory.ts";
import type { ListedGuest } from "../../guest/cluster/select.ts";
import { findObjects } from "../../objects/adoption.ts";
import type { Declaration, Surroundings } from "../../objects/declaration.ts";
import { namesOf } from "../../objects/family.ts";
import { importIdOf } from "../../objects/read.ts";
import { catalog } from "../../provider/catalog.ts";
import type { Choice, Omission } from "./candidates.ts";
import { omission } from "./candidates.ts";
import type { Cluster } from "./cluster.ts";
import type { Neighbours } from "./destination.ts";
import { type Candidate, type Item, isGuest } from "./item.ts";
import { declarationOf } from "./secrets.ts";

/** The guests that are about to be written, and those that a state has. */
function guestsIn(listed: readonly ListedGuest[], items: readonly Item[], folder: Neighbours): Surroundings["guests"] {
  const inputsById = new Map([
    ...folder.instances.flatMap(({ object, attributes }) =>
      object && object.kind !== "pool" ? [[object.id, attributes] as const] : [],
    ),
    ...items.filter(isGuest).map(({ id, inputs }) => [id, inputs] as const),
  ]);
  return new Map(
    listed.flatMap((guest) => {
      const inputs = inputsById.get(String(guest.vmId));
      return inputs ? [[guest.vmId, { ...guest, inputs }]] : [];
    }),
  );
}

/** The addresses that have an object of this type already, by its ID. */
function ownersOf(names: readonly string[], declaration: Declaration, folder: Neighbours): Map<string, string> {
  const held = folder.instances.filter(({ type }) => names.includes(type));
  const imports = folder.imports.filter(({ to }) => names.some((name) => to.includes(`${name}.`)));
  // What only the files being replaced declare is written again, under the same name.
  const stays = held.filter(({ block }) => block.startsWith("module.") || folder.declared.has(block));
  return new Map([
    ...imports.map(({ id, to }) => [id, to] as const),
    ...stays.map(({ attributes, address }) => [importIdOf(declaration, attributes), address] as const),
  ]);
}

export async function objectsToImport(
  cluster: Cluster,
  listed: readonly ListedGuest[],
  items: readonly Item[],
  folder: Neighbours,
): Promise<Choice> {
  const [candidates, skipped, failed]: [Candidate[], Omission[], Omission[]] = [[], [], []];
  const seen = await inventory(cluster.api());
  const nodes = [...seen.nodes.keys()].filter((node) => !isOffline(seen, node)).sort();
  for (const node of seen.nodes.keys()) {
    if (!nodes.includes(node))
      failed.push({ what: `the network and firewall of ${node}`, reason: "the node is offline" });
  }
  const guests = guestsIn(listed, items, folder);
  for (const entry of catalog.resources.filter(({ shape }) => shape !== "telmate")) {
    const declaration = declarationOf(await entry.load());
    if (!declaration) continue;
    const { noun } = declaration;
    const owners = ownersOf(namesOf(entry), declaration, folder);
    const held = folder.instances.filter(({ type }) => namesOf(entry).includes(type));
    const addresses = new Map(held.map(({ attributes, address }) => [importIdOf(declaration, attributes), address]));
    try {
      for (const id of await findObjects(declaration, { api: cluster.api(), nodes, guests })) {
        const owner = owners.get(id);
        if (owner) skipped.push({ what: `${noun} ${id}`, reason: `${owner} manages it already` });
        else candidates.push({ type: entry.name, noun, id, title: id, from: addresses.get(id) });
      }
    } catch (error) {
      failed.push(omission(`every ${noun}`, error));
    }
  }
  return { candidates, skipped, failed };
}
