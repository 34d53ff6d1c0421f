import type { Api } from "../../pve/api.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { type Guest, guestPath, type Location, label } from "../guest.ts";
import { splitNote } from "../note.ts";
import { isPartName, type PartName, readParts } from "../parts/index.ts";
import { type Age, inventory, isOffline, liveGuests, type Row } from "./inventory.ts";

/** What a state knows of where its guest is. */
export interface Address {
  readonly kind: GuestKind;
  readonly vmId: number;
  /** Where it was last seen. */
  readonly node?: string;
  /** The pool that it was last seen in, kept if the caller may not audit that pool. */
  readonly pool?: string | null;
  /** The parts to read beside its pool. */
  readonly withParts?: readonly PartName[];
  /** The reading only describes the guest, so a part that is not in use may stay unread. */
  readonly describing?: boolean;
}

interface PendingRow {
  readonly key: string;
  readonly value?: string | number;
  readonly pending?: string | number;
  readonly delete?: number;
}

type Reading = Pick<Guest, "config" | "pending" | "digest" | "note">;

function parseRows(rows: readonly PendingRow[], vmId: number): Reading {
  const config: Record<string, string> = {};
  const pending: Record<string, string | null> = {};
  for (const row of rows) {
    const text = String(row.pending ?? row.value ?? "");
    // The server stores an emptied key as one space.
    if (!row.delete && text.trim() !== "") config[row.key] = text;
    if (row.delete || row.pending !== undefined) pending[row.key] = row.value === undefined ? null : String(row.value);
  }
  const { digest = "", ...rest } = config;
  return { ...splitNote(rest, vmId), pending, digest };
}

/** One request gives both what is in force and what is pending. */
export async function readConfig(api: Api, location: Location, age: Age | "fresh" = "fresh"): Promise<Reading> {
  const path = guestPath(location, "/pending");
  return parseRows(await (age === "fresh" ? api.get<PendingRow[]>(path) : api[age]<PendingRow[]>(path)), location.vmId);
}

export async function readStatus(api: Api, location: Location): Promise<Pick<Guest, "running" | "ha">> {
  const path = guestPath(location, "/status/current");
  const { status, ha } = await api.get<{ status: string; ha?: { managed?: number | string; state?: string } }>(path);
  return { running: status === "running", ha: Number(ha?.managed) === 1 && ha?.state !== "ignored" };
}

/** Whether no guest has the VMID. This needs no privilege, so it tells absence from invisibility. */
export async function isFree(api: Api, vmId: number): Promise<boolean> {
  try {
    await api.get("/cluster/nextid", { vmid: vmId });
    return true;
  } catch (error) {
    if (hasCode(error, "invalid", "conflict")) return false;
    throw error;
  }
}

/**
 * Finds a guest on whichever node, and reads it. Undefined is proof that it is gone; not being able to see it is an
 * error. A refresh takes the status from lists that all guests share, and so costs one request.
 */
export async function observe(api: Api, address: Address, purpose: "refresh" | "change"): Promise<Guest | undefined> {
  const { kind, vmId } = address;
  let refusal: unknown;
  for (const age of ["shared", "fresh"] as const) {
    const cluster = await inventory(api, age);
    const row = cluster.guests.get(vmId);
    if (row && row.type !== kind) {
      if (age === "fresh") return undefined;
      continue;
    }
    if (!row && (await isFree(api, vmId))) return undefined;
    const node = row?.node ?? address.node;
    if (node === undefined) continue;
    if (isOffline(cluster, node)) {
      throw new PveError(
        "unreachable",
        `Node ${node} is offline\nIt holds ${label(address)}. Try again when it is back.`,
      );
    }
    try {
      return await readGuest(api, { ...address, node }, row, purpose);
    } catch (error) {
      if (!hasCode(error, "absent", "forbidden")) throw error;
      refusal = error;
    }
  }
  if (await isFree(api, vmId)) return undefined;
  if (hasCode(refusal, "forbidden")) throw refusal;
  const remedy = `VMID ${vmId} is in use, but ${api.user} cannot see it. Grant VM.Audit on /vms/${vmId}.`;
  throw new PveError("forbidden", `Permission denied for ${label(address)}\n${remedy}`);
}

async function readGuest(api: Api, address: Address & Location, row: Row | undefined, purpose: string): Promise<Guest> {
  const { kind, vmId, node } = address;
  const status = async (): Promise<Pick<Guest, "running" | "ha">> => {
    const live = purpose === "refresh" ? (await liveGuests(api, node, kind)).get(vmId) : undefined;
    if (!live) return readStatus(api, address);
    return { running: live.status === "running", ha: row?.hastate !== undefined && row.hastate !== "ignored" };
  };
  const reading = readConfig(api, address);
  // A part's request could fail first, and less clearly, for a guest that is not there.
  const parts = reading.then(() =>
    readParts(api, { ...address, row }, ["pool", ...(address.withParts ?? [])], { pool: address.pool ?? null }),
  );
  const [config, state, held] = await Promise.all([reading, status(), parts]);
  return { kind, vmId, node, ...config, ...state, parts: held };
}

/** Reads the config again, following the guest if it has moved. */
export async function reread(api: Api, guest: Guest): Promise<Guest> {
  const reading = await unless(readConfig(api, guest), "absent");
  const now = reading
    ? { ...guest, ...reading }
    : await observe(
        api,
        { ...guest, pool: guest.parts.pool, withParts: Object.keys(guest.parts).filter(isPartName) },
        "change",
      );
  if (!now) throw new PveError("absent", `${label(guest)} was deleted while Drover was working on it`);
  return now;
}

/** Waits for a backup, clone or migration that holds the guest. A hibernated VM's lock stays until it is started. */
export async function unlocked(api: Api, guest: Guest): Promise<Guest> {
  const free = ({ config }: Guest): boolean => config.lock === undefined || config.lock === "suspended";
  if (free(guest)) return guest;
  const remedy = `if no task holds it, run \`${guest.kind === "qemu" ? "qm" : "pct"} unlock ${guest.vmId}\``;
  api.caller.progress(`${label(guest)} is locked (${guest.config.lock}); waiting`);
  const now = await api.until(`the ${guest.config.lock} lock on ${label(guest)} to go (${remedy})`, async () => {
    const next = await reread(api, guest);
    return free(next) ? next : undefined;
  });
  return { ...now, ...(await readStatus(api, now)) };
}
