import { forbidden } from "../core/errors.ts";
import { type Access, ROOT } from "./access.ts";

/** Who sent a request, and what they may do. The `require` methods throw Proxmox's 403. */
export class Caller {
  /** `user@realm`, `user@realm!token`, or empty before login. */
  readonly id: string;
  readonly access: Access;

  constructor(access: Access, id: string) {
    this.access = access;
    this.id = id;
  }

  /** Only the user itself: one of its tokens fails every root-only check. */
  get isRoot(): boolean {
    return this.id === ROOT;
  }

  get isToken(): boolean {
    return this.id.includes("!");
  }

  /** The user, or the token's owner. */
  get userid(): string {
    return this.id.split("!")[0] ?? "";
  }

  can(path: string, ...privileges: string[]): boolean {
    const held = this.access.permissions(this.id, path);
    return privileges.every((privilege) => held.has(privilege));
  }

  canAny(path: string, ...privileges: string[]): boolean {
    const held = this.access.permissions(this.id, path);
    return privileges.some((privilege) => held.has(privilege));
  }

  require(path: string, ...privileges: string[]): void {
    for (const privilege of privileges) if (!this.can(path, privilege)) forbidden(`${path}, ${privilege}`);
  }

  requireAny(path: string, ...privileges: string[]): void {
    if (!this.canAny(path, ...privileges)) forbidden(`${path}, ${privileges.join("|")}`);
  }

  /** A guest that is being created may draw on the pool that it will join. */
  requireOnGuest(vmid: number, pool: string | undefined, ...privileges: string[]): void {
    if (!pool || !this.can(`/pool/${pool}`, ...privileges)) this.require(`/vms/${vmid}`, ...privileges);
  }

  requirePool(pool: string | undefined): void {
    if (pool !== undefined && !this.access.pools.has(pool)) forbidden(`pool '${pool}' does not exist`);
  }
}
