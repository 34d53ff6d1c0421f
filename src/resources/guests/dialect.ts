import type { Address } from "../../guest/cluster/observe.ts";
import type { Difference } from "../../guest/diff/steps.ts";
import type { Effect } from "../../guest/effects.ts";
import type { Guest } from "../../guest/guest.ts";
import type { Intent } from "../../guest/intent.ts";
import type { Ownership, PrivateData } from "../../guest/private-data.ts";
import type { Observation } from "../../guest/tracking.ts";
import type { Version } from "../../pve/api.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import type { Values } from "../../schema/values.ts";
import type { Resource } from "../connection.ts";

export interface IntentContext {
  /** What the user wrote, where the values also hold defaults and computed ones. Missing for a prior state. */
  readonly config?: Values;
  /** Null when the guest is to be created. */
  readonly prior: Values | null;
  readonly data: PrivateData;
  /** The server's, for a dialect with `needsVersion`, wherever a change is planned or applied. */
  readonly version?: Version;
}

/** What an update is expected to do, worked out from the last reading of the guest. */
export interface Forecast {
  readonly intent: Intent;
  /** The previous intent, from the prior state. */
  readonly previous: Intent;
  readonly owned: Ownership;
  readonly data: PrivateData;
  readonly guest: Guest;
  readonly difference: Difference;
  readonly effects: readonly Effect[];
  /** Whether it will be running afterwards; undefined if that is not known yet. */
  readonly running: boolean | undefined;
  /** It will be started or restarted. */
  readonly boots: boolean;
  readonly migrates: boolean;
  /** There is something to do on the server, even if no attribute changes. */
  readonly acts: boolean;
}

/**
 * One way of writing a guest down. It translates between attributes and intents or guests, and makes no API call.
 * `guestResource` supplies everything else.
 */
export interface GuestDialect
  extends Pick<
    Resource,
    | "description"
    | "attributes"
    | "version"
    | "legacy"
    | "deprecated"
    | "identity"
    | "importExample"
    | "validate"
    | "upgrade"
    | "move"
    | "id"
    | "coexists"
  > {
  readonly kind: GuestKind;
  /**
   * The inputs, as dotted names, that are bound to no key and that `intent` deals with while they are unknown. Those
   * with `api: false` need not be listed. Of any other unknown input that no wish stands for, the plan assumes the worst.
   */
  readonly foreseen: readonly string[];
  /** It manages a part of a guest that another resource stands for, and so keeps no identity. */
  readonly partial?: boolean;
  /** It has defaults that only some versions of Proxmox take. */
  readonly needsVersion?: boolean;
  /** Where a state, or one made by `parseId`, says that its guest is. */
  address(state: Values): Omit<Address, "kind">;
  parseId(id: string): Omit<Address, "kind">;
  /** While planning the values may hold unknowns; at apply what is still to be computed is null. */
  intent(values: Values, context: IntentContext): Intent;
  /** What we own of a guest whose private data does not say, because a peer made it. By default, nothing. */
  inherit?(prior: Values, data: PrivateData, config: Values): Ownership;
  /** The attributes, outputs included, as the server has them. What is omitted carries over from `prior`. */
  read(observation: Observation, prior: Values, data: PrivateData): Values;
  /** The attributes of a guest that is being imported. `read` follows. */
  describe(guest: Guest): Values;
  /** Whether a refresh should ask a running guest for its addresses. By default it does. */
  wantsAddresses?(prior: Values): boolean;
  /** Decides replacements and checks what needs no server, before anything is forecast. */
  prepare?(change: Change, data: PrivateData, report: Reporter): Promise<void> | void;
  /** Marks the outputs that an update can change as unknown. Unless the plan then differs from the state, nothing is done. */
  forecast(change: Change, forecast: Forecast, report: Reporter): void;
}
