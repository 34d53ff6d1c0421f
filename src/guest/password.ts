import type { Api } from "../pve/api.ts";
import { unless } from "../pve/errors.ts";
import { isUnknown } from "../schema/values.ts";
import { type Guest, guestPath } from "./guest.ts";
import type { Password } from "./intent.ts";
import { isAdopting, type PrivateData } from "./private-data.ts";

/**
 * Whether the server provably holds this cloud-init password. The config shows only a mask, but the generated user data
 * has its hash, for a login with `VM.Config.Cloudinit`.
 */
export async function holdsPassword(api: Api, guest: Guest, { value }: Password): Promise<boolean> {
  if (isUnknown(value) || !("cipassword" in guest.config)) return false;
  const dump = api.get<string>(guestPath(guest, "/cloudinit/dump"), { type: "user" });
  const held = /^password: (.*)$/m.exec((await unless(dump, "forbidden", "unreachable")) ?? "")?.[1] ?? "";
  if (held === value) return true;
  return /^\$[56]\$[./\w]+\$/.test(held) && (await import("unixcrypt")).verify(value, held);
}

/**
 * Whether an update must send the password. One that the state cannot vouch for, after an import, a failed update or a
 * rollback, is sent unless the server is seen to hold it.
 */
export async function mustSendPassword(
  api: Api | undefined,
  { previous, wanted }: { readonly previous?: Password; readonly wanted?: Password },
  data: PrivateData,
): Promise<boolean> {
  if (!wanted) return false;
  if (isUnknown(wanted.revision)) return true;
  if (previous ? wanted.revision !== previous.revision : !isAdopting(data)) return true;
  if (previous && !data.owed?.includes("password")) return false;
  return !(api && data.seen && (await holdsPassword(api, data.seen, wanted)));
}
