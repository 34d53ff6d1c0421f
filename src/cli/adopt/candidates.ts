/** Decides what is to be written: from the cluster alone, or from a peer's state. */

import { type Filters, isFiltered, type ListedGuest, type Survey, select } from "../../guest/cluster/select.ts";
import { diagnose } from "../../schema/diagnostics.ts";
import type { Neighbours } from "./destination.ts";
import { type Candidate, GUEST_TYPE, POOL_TYPE } from "./item.ts";
import type { Instance } from "./state.ts";

export interface Omission {
  readonly what: string;
  readonly reason: string;
}

export function omission(what: string, error: unknown): Omission {
  const { summary, detail } = diagnose(error);
  return { what, reason: [summary, detail].filter(Boolean).join(". ") };
}

export interface Choice {
  readonly candidates: readonly Candidate[];
  /** What needs no adopting. */
  readonly skipped: readonly Omission[];
  /** What was asked for and cannot be had. */
  readonly failed: readonly Omission[];
}

function chosen(cluster: Survey<ListedGuest>, filters: Filters): Candidate[] {
  const { pools, guests } = select(cluster, filters);
  return [
    ...pools.map((id): Candidate => ({ type: POOL_TYPE, noun: "pool", id, title: id })),
    ...guests.map(({ kind, vmId, name }): Candidate => {
      return { type: GUEST_TYPE[kind], noun: kind === "qemu" ? "VM" : "container", id: String(vmId), title: name };
    }),
  ];
}

function standsFor({ object }: Instance, { type, id }: Candidate): boolean {
  return object?.id === id && type === (object.kind === "pool" ? POOL_TYPE : GUEST_TYPE[object.kind]);
}

/**
 * Two resources for one guest would let either destroy it, so what the folder manages already is passed over.
 * What only the file being replaced declares stays in the state, and is moved if its address changes.
 */
export function toImport(cluster: Survey<ListedGuest>, filters: Filters, folder: Neighbours): Choice {
  const [candidates, skipped]: [Candidate[], Omission[]] = [[], []];
  // A peer's ID for a guest or a pool may have a path before it.
  const imports = folder.imports.filter(({ to }) => /\bproxmox_\w*(vm|qemu|container|lxc|guest|pool)2?\./.test(to));
  const importers = new Map(imports.map(({ id, to }) => [id.replace(/^.*\/(?=\d+$)/, ""), to]));
  for (const candidate of chosen(cluster, filters)) {
    const held = folder.instances.find((instance) => standsFor(instance, candidate));
    const stays = held && (held.block.startsWith("module.") || folder.declared.has(held.block));
    const owner = stays ? held.address : importers.get(candidate.id);
    if (owner) skipped.push({ what: `${candidate.noun} ${candidate.id}`, reason: `${owner} manages it already` });
    else candidates.push(held ? moving(candidate, held) : candidate);
  }
  return { candidates, skipped, failed: [] };
}

/** A pool keeps its type, since no other can take its state. */
function moving(candidate: Candidate, { address, type, alias }: Instance): Candidate {
  return {
    ...candidate,
    type: candidate.noun === "pool" ? type : candidate.type,
    title: address.replace(/\bmodule\.|\bproxmox_\w+\./g, ""),
    from: address,
    provider: alias && `proxmox.${alias}`,
  };
}

/** Version 0 of `proxmox_vm` is bpg's experimental resource. */
function isNative({ type, version }: Instance): boolean {
  return type === GUEST_TYPE.lxc || (type === GUEST_TYPE.qemu && version > 0);
}

export function toMove(cluster: Survey<ListedGuest>, filters: Filters, instances: readonly Instance[]): Choice {
  const [candidates, skipped, failed]: [Candidate[], Omission[], Omission[]] = [[], [], []];
  const wanted = chosen(cluster, filters);
  for (const instance of instances) {
    const { address: what, object } = instance;
    const candidate = wanted.find((each) => standsFor(instance, each));
    const rival = instances.find((each) => each !== instance && candidate && standsFor(each, candidate));
    if (!object || isNative(instance)) skipped.push({ what, reason: "it needs no move; keep its block" });
    else if (rival)
      failed.push({ what, reason: `${rival.address} has the same ID; adopt one cluster's state at a time` });
    else if (candidate) candidates.push(moving(candidate, instance));
    else if (isFiltered(filters)) skipped.push({ what, reason: "it does not pass the filters; keep its block" });
    else failed.push({ what, reason: `${object.id} is not in the cluster, or this login cannot see it` });
  }
  return { candidates, skipped, failed };
}
