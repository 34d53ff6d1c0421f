import type { Api } from "../pve/api.ts";
import { unless } from "../pve/errors.ts";
import { isUnknown } from "../schema/values.ts";
import { type Guest, guestPath } from "./guest.ts";
import type { Password } from "./intent.ts";
import { isAdopting, type PrivateData } from "./private-data.ts";

/** The password in the user data that Proxmox makes: a hash, or for Windows its text. Undefined if the login may not see it. */
export async function storedPassword(api: Api, guest: Guest): Promise<string | undefined> {
  const dump = api.get<string>(guestPath(guest, "/cloudinit/dump"), { type: "user" });
  const held = /^password: (.*)$/m.exec((await unless(dump, "forbidden")) ?? "")?.[1] ?? "";
  return /^\**$/.test(held) ? undefined : held;
}

/**
 * Whether the server holds this cloud-init password, or undefined if it does not say. The config shows only a mask, but the
 * generated user data has its hash, for a login with `VM.Config.Cloudinit`.
 */
export async function holdsPassword(api: Api, guest: Guest, { value, masked }: Password): Promise<boolean | undefined> {
  if (!("cipassword" in guest.config)) return false;
  if (masked || isUnknown(value)) return undefined;
  const held = await unless(storedPassword(api, guest), "unreachable");
  if (held === undefined) return undefined;
  if (held === value) return true;
  if (/^\$[56]\$[./\w]+\$/.test(held)) return (await import("unixcrypt")).verify(value, held);
  // Proxmox keeps a Windows guest's password, and one that came hashed, as it was given.
  return held.startsWith("$") && !value.startsWith("$") ? undefined : false;
}

/**
 * Whether an update must send the password. One that the state cannot vouch for, after an import, a failed update or a
 * rollback, is sent unless the server is seen to hold it. Behind a mask only the server can tell an edit; if it does not,
 * `inDoubt` is called and nothing is sent.
 */
export async function mustSendPassword(
  api: Api | undefined,
  { previous, wanted }: { readonly previous?: Password; readonly wanted?: Password },
  data: PrivateData,
  inDoubt?: () => void,
): Promise<boolean> {
  if (!wanted || wanted.masked) return false;
  if (isUnknown(wanted.revision)) return true;
  if (!previous?.masked) {
    // A password that only becomes write-only is the same, and sending it would give the guest a new instance ID.
    const same = typeof previous?.value === "string" && previous.value === wanted.value;
    if (previous ? wanted.revision !== previous.revision && !same : !isAdopting(data)) return true;
    if (previous && !data.owed?.includes("password")) return false;
  }
  const held = api && data.seen && (await holdsPassword(api, data.seen, wanted));
  if (held !== undefined || !previous?.masked) return !held;
  inDoubt?.();
  return false;
}
