import type { Params } from "../../pve/api.ts";
import type { Config } from "../../pve/formats/guest-config.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { MissingObject, Need } from "../cluster/preflight.ts";
import type { Notice } from "../diff/steps.ts";
import type { Guest, Location } from "../guest.ts";
import type { Desired } from "../intent.ts";

/** One way to make a guest. The differ finishes whatever it leaves undone. */
export interface Source {
  /** Throws {@link MissingSource} if there is nothing to make it from. */
  preview(at: Location): Promise<Preview>;
  request(order: Order): Promise<CreateCall>;
}

/** What a source would give on one node. */
export interface Preview {
  /** The new guest before the differ has touched it. */
  readonly guest: Guest;
  /** The guest that it is a copy of, which may be on another node. */
  readonly original?: Guest;
  /** The guest as the source's call leaves it, if that is on other storages or on another node. */
  readonly made?: Guest;
  /** What the source adds to what is desired, while the guest is being made. */
  readonly desired?: Pick<Desired, "diskStorage" | "restored" | "cloudInit">;
  readonly needs?: readonly Need[];
  readonly refusals?: readonly Notice[];
  readonly doubts?: readonly Notice[];
  readonly missing?: readonly MissingObject[];
}

/** A preview that has been chosen. */
export interface Order {
  readonly preview: Preview;
  /** The keys that the differ would write to the previewed guest. */
  readonly written: Config;
  readonly defaultStorage: string;
}

/** The one call that makes a guest. */
export interface CreateCall {
  readonly path: string;
  readonly params: Params;
  readonly idParameter: "vmid" | "newid";
  /** Completes the progress line, given the new guest's name: `Creating VM 100`. */
  progress(guest: string): string;
  /** The node that the guest is on afterwards. */
  readonly node: string;
  /** Where the server files the task: its node, its type after `qm` or `vz`, and its VMID if not the new guest's. */
  readonly task: { readonly node: string; readonly type: string; readonly vmId?: number };
  /** Calls that lock their source take turns. */
  readonly queue?: string;
  /** A task that fails leaves the VMID taken. */
  readonly leavesRemains?: boolean;
}

/** The server lacks what a guest is to be made from. This run may yet create it, so at plan it is a warning. */
export class MissingSource extends Problem {
  /** @param id The name or VMID that it was asked for by. */
  constructor(
    readonly id: string,
    { summary, detail, path }: Notice,
  ) {
    super(summary, detail, path);
  }
}
