// What bears a VMID of the range, and how to be rid of it without the provider.
import type { Target } from "./options.ts";
import { type Json, type Server, until } from "./server.ts";

/** Starts the name of every guest that the suite makes. One without it is someone else's, and is never touched. */
export const MARK = "drover-test-";

interface Holdings {
  readonly guests: readonly { readonly vmid: number; readonly node: string; readonly type: string }[];
  readonly volumes: readonly { readonly vmid: number; readonly volid: string; readonly node: string }[];
}

export class Reserve {
  constructor(
    readonly server: Server,
    readonly target: Target,
  ) {}

  /** A line for each guest, disk and file of the range. */
  async contents(): Promise<string[]> {
    const { guests, volumes } = await this.#holdings();
    return [...guests.map(({ vmid, node }) => `guest ${vmid} on ${node}`), ...volumes.map(({ volid }) => volid)];
  }

  /** Lists show only what the login may see, whereas this call is refused for any VMID that is taken. */
  async expectFree(vmIds: readonly number[]): Promise<void> {
    for (const vmid of vmIds) await this.server.get("/cluster/nextid", { vmid });
  }

  /** Removes what the suite left, and gives a line for each thing that it could not remove. */
  async sweep(): Promise<string[]> {
    const faults: string[] = [];
    const attempt = (work: Promise<unknown>): Promise<unknown> => work.catch((error) => faults.push(error.message));
    // A task outlives the engine that started it, and may yet make a guest or a file.
    await attempt(until("the running tasks", async () => !(await this.#busy(this.target.node))));
    for (const guest of (await this.#holdings()).guests) await attempt(this.#destroy(guest));
    const { guests, volumes } = await this.#holdings();
    for (const { volid, node } of volumes.filter(({ vmid }) => !guests.some((guest) => guest.vmid === vmid))) {
      const path = `/nodes/${node}/storage/${volid.split(":")[0]}/content/${encodeURIComponent(volid)}`;
      await attempt(this.server.perform("DELETE", path));
    }
    const left = await this.contents();
    return left.length > 0 ? [...left, ...faults] : [];
  }

  async #destroy({ vmid, node, type }: Holdings["guests"][number]): Promise<void> {
    const path = `/nodes/${node}/${type}/${vmid}`;
    // A clone is made beside its template, which may be on another node.
    await until(`the tasks on ${node}`, async () => !(await this.#busy(node)));
    const config = await this.server.get(`${path}/config`);
    if (!`${config.name ?? config.hostname}`.startsWith(MARK)) throw new Error(`Guest ${vmid} is not the suite's.`);
    const { status } = await this.server.get(`${path}/status/current`);
    if (status !== "stopped") await this.server.perform("POST", `${path}/status/stop`);
    await this.server.perform("DELETE", path, { purge: 1 });
  }

  /** Whether a task runs that may be the suite's. A clone's task bears the template's VMID, and an upload's none. */
  async #busy(node: string): Promise<boolean> {
    const tasks: Json[] = await this.server.get(`/nodes/${node}/tasks`, { source: "active" });
    const running = tasks.filter(({ endtime }) => !endtime);
    return running.some(({ type, id }) =>
      type === "qmclone"
        ? Number(id) === this.target.template
        : type === "imgcopy" || (this.#has(Number(id)) && !/proxy|shell/.test(type)),
    );
  }

  #has(vmid: number): boolean {
    return vmid >= this.target.vmIds.first && vmid <= this.target.vmIds.last;
  }

  async #holdings(): Promise<Holdings> {
    const { node, storage, fileStorage } = this.target;
    const guests: Json[] = await this.server.get("/cluster/resources", { type: "vm" });
    const lists = [...new Set([storage, fileStorage])].map((id) =>
      this.server.get(`/nodes/${node}/storage/${id}/content`),
    );
    const volumes = (await Promise.all(lists)).flat().map(({ volid, vmid, content }) => {
      // A backup bears a VMID too, and is never the suite's.
      const owner = ["images", "rootdir"].includes(content) ? vmid : /:(?:iso|import)\/drover-(\d+)-/.exec(volid)?.[1];
      return { volid, node, vmid: Number(owner) };
    });
    return {
      guests: guests.filter(({ vmid }) => this.#has(vmid)),
      volumes: volumes.filter(({ vmid }) => this.#has(vmid)),
    };
  }
}
