/** Copies the users and groups of a directory into `user.cfg`. */
import { badParams, fail } from "../../core/errors.ts";
import { flag, required } from "../../core/params.ts";
import type { Options } from "../../core/properties.ts";
import { allOf, needs, post } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { newUser } from "../../model/access.ts";
import type { DirectoryDescription } from "../../model/outside.ts";
import type { Job } from "../../model/tasks.ts";
import { syncDefaults, syncParams } from "./realm-options.ts";
import { directoryOf, isDirectory, modernSyncOptions, realms } from "./realms.ts";
import { changeAccess, realmId } from "./rules.ts";
import { removeGroup, removeUser } from "./users.ts";

type Accounts = NonNullable<DirectoryDescription["users"]>;

/** Deals with the users or groups that the directory no longer has. */
function dropVanished(job: Job, type: "user" | "group", vanished: readonly string[], options: Options): void {
  const { access } = job.cluster;
  const removing = splitList(options["remove-vanished"]);
  for (const id of vanished) {
    if (removing.includes("entry")) {
      job.log(`remove ${type} '${id}'`);
      (type === "user" ? removeUser : removeGroup)(access, id);
    } else if (removing.includes("acl")) {
      access.acl = access.acl.filter((entry) => entry.type !== type || entry.ugid !== id);
    }
  }
}

function syncUsers(job: Job, realm: string, accounts: Accounts, options: Options): void {
  const { users } = job.cluster.access;
  const found = accounts.map(({ name }) => `${name}@${realm}`);
  dropVanished(
    job,
    "user",
    [...users.keys()].filter((id) => id.endsWith(`@${realm}`) && !found.includes(id)),
    options,
  );
  for (const id of found) {
    const user = users.get(id);
    job.log(`${user ? "updating" : "adding"} user '${id}'`);
    if (!user) users.set(id, { ...newUser(), enable: options["enable-new"] !== "0" });
    else if (options["remove-vanished"]?.includes("properties"))
      for (const key in user.details) delete user.details[key];
  }
}

function syncGroups(job: Job, realm: string, accounts: Accounts, options: Options): void {
  const { users, groups } = job.cluster.access;
  const found = new Set(accounts.flatMap((account) => account.groups ?? []).map((name) => `${name}-${realm}`));
  dropVanished(
    job,
    "group",
    [...groups.keys()].filter((id) => id.endsWith(`-${realm}`) && !found.has(id)),
    options,
  );
  for (const id of found) {
    job.log(`${groups.has(id) ? "updating" : "adding"} group '${id}'`);
    groups.set(id, groups.get(id) ?? {});
    for (const user of users.values()) user.groups.delete(id);
  }
  for (const { name, groups: names = [] } of accounts) {
    for (const group of names) users.get(`${name}@${realm}`)?.groups.add(`${group}-${realm}`);
  }
}

export const realmSync = post(
  "/access/domains/{realm}/sync",
  {
    allow: allOf(needs("/access/realm/{realm}", "Realm.AllocateUser"), needs("/access/groups", "User.Modify")),
    params: { ...syncParams, realm: required(realmId), "dry-run": flag },
  },
  (call, { realm: id, "dry-run": dryRun }) => {
    const realm = realms(call.cluster).get(id) ?? badParams({ realm: "Realm does not exist." });
    if (!isDirectory(realm)) fail(`Cannot sync realm type '${realm.type}'! Only LDAP/AD realms can be synced.`);
    const options = modernSyncOptions({ ...syncDefaults.parse(realm.options["sync-defaults-options"]), ...call.raw });
    const scope =
      options.scope ?? badParams({ scope: "Not passed as parameter and not defined in realm default sync options." });
    const what = scope === "both" ? "users and groups" : scope;
    return call.task(dryRun ? "auth-realm-sync-test" : "auth-realm-sync", id, async (task) => {
      task.log(`${dryRun ? "(dry test run) " : ""}starting sync for realm ${id}`);
      await task.sleep(100);
      const { users = [] } = directoryOf(task.cluster, realm);
      task.log(`got data from server, updating ${what}`);
      if (dryRun) return task.log("\nNOTE: Dry test run, changes were NOT written to the configuration.");
      await changeAccess(task, `syncing ${what} failed`, () => {
        if (scope !== "groups") syncUsers(task, id, users, options);
        if (scope !== "users") syncGroups(task, id, users, options);
      });
      task.log(`successfully updated ${what} configuration`);
    });
  },
);
