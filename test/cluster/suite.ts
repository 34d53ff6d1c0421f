import assert from "node:assert/strict";
import { paint } from "../../src/cli/terminal.ts";
import { type Case, IDS_FOR_EACH, type Scene } from "./cases.ts";
import type { Engine } from "./engine.ts";
import type { Target } from "./options.ts";
import { Reserve } from "./range.ts";
import type { Json, Server } from "./server.ts";

const indented = (text: string): string => text.replace(/^/gm, "        ");

/** One run of some tests on one cluster. */
export class Suite {
  readonly totals = { passed: 0, failed: 0, skipped: 0 };
  readonly #reserve: Reserve;

  constructor(
    readonly server: Server,
    readonly engine: Engine,
    readonly target: Target,
  ) {
    this.#reserve = new Reserve(server, target);
  }

  /** Throws, having written nothing, if the cluster does not suit. Otherwise it cleans up however the tests end. */
  async run(wanted: readonly Case[]): Promise<void> {
    const cases = await this.#possible(wanted);
    await this.#expectRoom(cases.length * IDS_FOR_EACH);
    try {
      await this.#play(cases);
    } finally {
      await this.#step("clean-up", async () => {
        const left = await this.#reserve.sweep();
        assert.ok(left.length === 0, `These are still there:\n${left.join("\n")}`);
      });
    }
  }

  async #possible(wanted: readonly Case[]): Promise<Case[]> {
    const { node, storage, fileStorage } = this.target;
    const storages: Json[] = await this.server.get(`/nodes/${node}/storage`, { enabled: 1 });
    const contentOf = (id: string): string[] => {
      const found = storages.find((each) => each.storage === id);
      if (found) return found.content.split(",");
      throw new Error(`${node} has no storage ${id}. It has: ${storages.map((each) => each.storage).join(", ")}.`);
    };
    const content = { disks: contentOf(storage), files: contentOf(fileStorage) };
    if (!content.disks.includes("images")) throw new Error(`${storage} takes no VM disks. Name another --storage.`);
    const cases = wanted.filter(({ name, lacks }) => {
      const reason = lacks?.(this.target, content);
      if (reason) console.log(`${paint("yellow", "skipped")} ${name}: ${reason}`);
      return !reason;
    });
    this.totals.skipped = wanted.length - cases.length;
    if (cases.length === 0) throw new Error("No test is left to run.");
    return cases;
  }

  async #expectRoom(needed: number): Promise<void> {
    const { first, last } = this.target.vmIds;
    if (last - first + 1 < needed) throw new Error(`The tests need ${needed} VMIDs. Widen --vm-ids.`);
    const held = await this.#reserve.contents();
    if (held.length > 0) throw new Error(`${first}-${last} is not empty. Name other --vm-ids.\n${held.join("\n")}`);
    await this.#reserve.expectFree(Array.from({ length: needed }, (_, index) => first + index));
  }

  async #play(cases: readonly Case[]): Promise<void> {
    const { server, engine, target } = this;
    const scenes = (edited: boolean): [Case, Scene][] =>
      cases.map((each, index) => {
        const id = target.vmIds.first + index * IDS_FOR_EACH;
        return [each, { ...target, id, secondId: id + 1, edited, server, engine }];
      });
    const converge = async (title: string, all: [Case, Scene][], first?: () => Promise<unknown>): Promise<boolean> => {
      engine.write("main.tf", all.map(([each, scene]) => each.configuration(scene)).join("\n"));
      const applied = await this.#step(`${title}: apply`, async () => {
        await first?.();
        await engine.run("apply", "-auto-approve");
      });
      if (!applied) return false;
      for (const [each, scene] of all) await this.#step(`${title}: ${each.name}`, () => each.check(scene));
      return this.#step(`${title}: the next plan is empty`, () => engine.run("plan", "-detailed-exitcode"));
    };
    const edited = scenes(true);
    const disturb = async (): Promise<void> => {
      for (const [each, scene] of edited) await each.disturb?.(scene);
    };
    if (!(await converge("create", scenes(false))) || !(await converge("edit", edited))) return;
    if (cases.some((each) => each.disturb) && !(await converge("drift", edited, disturb))) return;
    await this.#step("destroy: nothing is left", async () => {
      await engine.run("destroy", "-auto-approve");
      assert.deepEqual(await this.#reserve.contents(), []);
    });
  }

  async #step(title: string, work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      console.log(`${paint("green", "ok")}      ${title}`);
      this.totals.passed++;
      return true;
    } catch (error) {
      console.log(
        `${paint("red", "FAILED")}  ${title}\n${indented(error instanceof Error ? error.message : `${error}`)}`,
      );
      this.totals.failed++;
      return false;
    }
  }
}
