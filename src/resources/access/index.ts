import { bothNames, type Family, longName } from "../../objects/family.ts";

export const access: Family = {
  resources: [
    longName("user", async () => (await import("./user.ts")).user),
    longName("group", async () => (await import("./group.ts")).group),
    longName("role", async () => (await import("./role.ts")).role),
    bothNames("acl", async () => (await import("./acl.ts")).acl),
    bothNames("user_token", async () => (await import("./token.ts")).token),
    bothNames("realm_ldap", async () => (await import("./realms.ts")).ldapRealm),
    bothNames("realm_openid", async () => (await import("./realms.ts")).openIdRealm),
    bothNames("realm_sync", async () => (await import("./realm-sync.ts")).realmSync),
  ],
  dataSources: [
    longName("user", async () => (await import("./user.ts")).userDataSource),
    longName("users", async () => (await import("./user.ts")).usersDataSource),
    longName("group", async () => (await import("./group.ts")).groupDataSource),
    longName("groups", async () => (await import("./group.ts")).groupsDataSource),
    longName("role", async () => (await import("./role.ts")).roleDataSource),
    longName("roles", async () => (await import("./role.ts")).rolesDataSource),
  ],
};
