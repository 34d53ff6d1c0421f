import type { Major } from "../core/params.ts";
import { BUILT_IN_ROLES } from "./privileges.ts";

export interface Token {
  secret: string;
  privsep: boolean;
  /** Seconds since 1970; 0 is never. */
  expire: number;
  comment?: string;
}

export interface User {
  enable: boolean;
  expire: number;
  password?: string;
  readonly groups: Set<string>;
  readonly tokens: Map<string, Token>;
  /** `comment`, `email`, `firstname`, `lastname` and `keys`. */
  readonly details: Record<string, string>;
}

export interface AclEntry {
  readonly path: string;
  readonly type: "user" | "group" | "token";
  readonly ugid: string;
  readonly roleid: string;
  propagate: boolean;
}

export interface Pool {
  comment?: string;
  readonly vms: Set<number>;
  readonly storages: Set<string>;
}

/** Privileges or roles, each with whether it propagates. */
type Grants = Map<string, boolean>;

export const ROOT = "root@pam";

export function newUser(): User {
  return { enable: true, expire: 0, groups: new Set(), tokens: new Map(), details: {} };
}

/** The path and those above it, from `/` down. */
export function ancestry(path: string): string[] {
  const parts = path.split("/").filter(Boolean);
  return ["/", ...parts.map((_, index) => `/${parts.slice(0, index + 1).join("/")}`)];
}

/** The contents of `user.cfg`, and what follows from them. */
export class Access {
  readonly pve: Major;
  readonly users = new Map<string, User>([[ROOT, newUser()]]);
  readonly groups = new Map<string, { comment?: string }>();
  readonly builtInRoles: ReadonlyMap<string, ReadonlySet<string>>;
  /** Built-in and custom roles. */
  readonly roles: Map<string, ReadonlySet<string>>;
  readonly pools = new Map<string, Pool>();
  acl: AclEntry[] = [];
  readonly #everything: ReadonlyMap<string, boolean>;

  constructor(pve: Major) {
    this.pve = pve;
    this.builtInRoles = BUILT_IN_ROLES[pve];
    this.roles = new Map(this.builtInRoles);
    this.#everything = new Map([...(this.roles.get("Administrator") ?? [])].map((privilege) => [privilege, true]));
  }

  isPrivilege(name: string): boolean {
    return this.#everything.has(name);
  }

  poolOf(vmid: number): string | undefined {
    for (const [id, pool] of this.pools) if (pool.vms.has(vmid)) return id;
    return undefined;
  }

  /** The privileges of a user or token (`user@realm!name`) on `path`, each with whether it propagates. */
  permissions(id: string, path: string): ReadonlyMap<string, boolean> {
    if (id === ROOT) return this.#everything;
    const [userid = "", tokenName] = id.split("!");
    if (tokenName === undefined) return this.#privileges(id, path);
    const token = this.users.get(userid)?.tokens.get(tokenName);
    if (!token) return new Map();
    const ofUser = this.permissions(userid, path);
    if (!token.privsep) return ofUser;
    const shared = [...this.#privileges(id, path)].filter(([privilege]) => ofUser.has(privilege));
    return new Map(shared.map(([privilege, propagate]) => [privilege, propagate && ofUser.get(privilege) === true]));
  }

  #privileges(id: string, path: string): Grants {
    const roles = this.#roles(id, path);
    for (const pool of this.#poolsHolding(path)) {
      for (const role of this.#roles(id, `/pool/${pool}`).keys()) if (!roles.has(role)) roles.set(role, false);
    }
    const privileges: Grants = new Map();
    if (roles.has("NoAccess")) return privileges;
    for (const [role, propagate] of roles) {
      for (const privilege of this.roles.get(role) ?? [])
        privileges.set(privilege, propagate || !!privileges.get(privilege));
    }
    return privileges;
  }

  #poolsHolding(path: string): string[] {
    const [, kind, id = ""] = /^\/(vms|storage)\/([^/]+)$/.exec(path) ?? [];
    if (!kind) return [];
    return [...this.pools]
      .filter(([, pool]) => (kind === "vms" ? pool.vms.has(Number(id)) : pool.storages.has(id)))
      .map(([name]) => name);
  }

  /** A deeper entry replaces inherited roles, and on one path the caller's own entries beat those of its groups. */
  #roles(id: string, path: string): Grants {
    const groups = this.users.get(id)?.groups;
    const levels = ancestry(path);
    for (const level of levels.toReversed()) {
      const here = this.acl.filter((entry) => entry.path === level && (entry.propagate || level === levels.at(-1)));
      const own = here.filter((entry) => entry.type !== "group" && entry.ugid === id);
      const entries = own.length > 0 ? own : here.filter((entry) => entry.type === "group" && groups?.has(entry.ugid));
      if (entries.length > 0) return new Map(entries.map((entry) => [entry.roleid, entry.propagate]));
    }
    return new Map();
  }
}
