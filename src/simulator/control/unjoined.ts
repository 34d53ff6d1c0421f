/** Takes the nodes that have joined no cluster out of a description, into one description each. */
import { type ClusterDescription, DescriptionError, type NodeDescription } from "./description.ts";
import { PRESETS } from "./presets.ts";

/** The built-in nodes in their order, each replaced by a listed one of its name, and then the other listed ones. */
export function allNodes(description: ClusterDescription): NodeDescription[] {
  const builtIn = description.extends ? (PRESETS[description.extends].nodes ?? []) : [];
  const byName = new Map([...builtIn, ...(description.nodes ?? [])].map((node) => [node.name, node]));
  return [...byName.values()].map((node, index) => ({ ...node, address: node.address ?? `192.0.2.${10 + index}` }));
}

/** Guests, calls and faults stay with the first node's cluster. */
export function unjoinedNodes(description: ClusterDescription): Map<string, ClusterDescription> {
  const base = description.extends ? PRESETS[description.extends] : {};
  const nodes = allNodes(description);
  if (nodes[0]?.joined === false && nodes.some(({ joined = true }) => joined))
    throw new DescriptionError(
      ["nodes"],
      "the first node is unjoined, but others form a cluster; put one of those first",
    );
  const apart = nodes.slice(1).filter(({ joined }) => joined === false);
  const alone = (node: NodeDescription): ClusterDescription => ({
    nodes: [node],
    storages: [...(base.storages ?? []), ...(description.storages ?? [])]
      .filter((storage) => storage.nodes?.includes(node.name) ?? true)
      .map((storage) => ({ ...storage, nodes: undefined, away: undefined })),
    behaviours: description.behaviours,
    urls: [...(description.urls ?? []), ...(base.urls ?? [])],
    directories: description.directories,
    cpuModels: description.cpuModels,
  });
  return new Map(apart.map((node) => [node.name, alone(node)]));
}
