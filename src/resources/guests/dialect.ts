import type { Address } from "../../guest/cluster/observe.ts";
import type { Difference } from "../../guest/diff/steps.ts";
import type { Effect } from "../../guest/effects.ts";
import type { Guest } from "../../guest/guest.ts";
import type { Desired, Intent } from "../../guest/intent.ts";
import type { PartName } from "../../guest/parts/index.ts";
import type { Ownership, PrivateData } from "../../guest/private-data.ts";
import type { Observation } from "../../guest/tracking.ts";
import type { Resource } from "../../objects/connection.ts";
import type { Version } from "../../pve/api.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change, MovedState } from "../../schema/resource.ts";
import type { KnownValues, Path, Unknown, Value, Values } from "../../schema/values.ts";

export interface IntentContext {
  /** What the user wrote, where the values also hold defaults and computed ones. Missing for a prior state. */
  readonly config?: Values;
  /** Null when the guest is to be created. */
  readonly prior: KnownValues | null;
  readonly data: PrivateData;
  /** The server's, for a dialect with `needsVersion`, wherever a change is planned or applied. */
  readonly version?: Version;
}

/** What an update is expected to do, worked out from the last reading of the guest. */
export interface Forecast {
  readonly intent: Intent;
  /** What the prior state asks for. It is worked out on demand, since a plan that changes nothing has no use for it. */
  previous(): Desired;
  readonly owned: Ownership;
  readonly data: PrivateData;
  readonly guest: Guest;
  readonly difference: Difference;
  readonly effects: readonly Effect[];
  /** Whether it will be running afterwards; undefined if that is not known yet. */
  readonly running: boolean | undefined;
  /** It will be started or restarted. */
  readonly boots: boolean;
  /** What the outputs show that the update can change. */
  readonly changes: Changes;
  /** There is something to do on the server, even if no attribute changes. */
  readonly acts: boolean;
}

/** Slots, or all of them if it is not known which. */
export type Slots = readonly string[] | "all";

export interface Changes {
  /** The node that it will be on, if that may be another. */
  readonly node?: string | Unknown;
  /** `running` or `stopped`, if that may change. */
  readonly status?: string | Unknown;
  /** The cards that come, go or get another MAC address. */
  readonly cards: Slots;
  /** The cards whose addresses can change. */
  readonly addresses: Slots;
  /** The disks that come, go or get another volume ID. */
  readonly volumes: Slots;
  /** The set of pending changes. */
  readonly pending: boolean;
}

/** An input that Proxmox takes only when the guest, or its disk, is made. */
export interface CreationInput {
  readonly path: Path;
  /** What it means before and after, with null for none. */
  readonly before: Value;
  readonly after: Value;
  /** What another value does where `replace_on_source_change` is not set. A first value is always refused. */
  readonly onChange: "replace" | "refuse";
  /** What a rebuild must renew for another value: the disks from the source, or one slot's image. Omitted if none will do. */
  readonly renews?: "source" | { readonly image: string };
  /** It gives access to the guest, so that deleting it is an edit too. */
  readonly credential?: boolean;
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
  /** A volume that its configuration names is never the guest's to delete, even if it was there already. */
  readonly onlyAttachesVolumes?: boolean;
  /** It has defaults that only some versions of Proxmox take. */
  readonly needsVersion?: boolean;
  /** What each output shows. It turns unknown in a plan only if the update can change one of those. */
  readonly outputs: Readonly<Record<string, readonly (keyof Changes)[]>>;
  /** An attribute that every reading fills, and that `moved` leaves null. */
  readonly filledByRead: string;
  /** The parts that an import or a first reading describes, beside the pool. */
  readonly describedParts?: readonly PartName[];
  /** Where a state says that its guest is. */
  address(state: KnownValues): Omit<Address, "kind">;
  /** The least state from which a reading finds a guest that comes from another resource type. */
  moved?(guest: { readonly vmId: number; readonly node?: string }): Values;
  /** Whether another type's state has this very shape, and is kept whole. */
  sharesShape?(source: MovedState): boolean;
  /** The creation inputs of an existing guest, once `prepare` has run. */
  creationInputs?(change: Change & { readonly prior: KnownValues }, data: PrivateData): CreationInput[];
  /** The devices that leave the state and stay on the guest, since Drover did not put them there. */
  keptDevices?(change: Change, forecast: Forecast): string[];
  /** How to remove such a device after all. */
  removalHint?(slot: string, forecast: Forecast): string;
  /** While planning the values may hold unknowns; at apply what is still to be computed is null. */
  intent(values: Values, context: IntentContext): Intent;
  /** What we own of a guest whose private data does not say, because a peer made it. By default, nothing. */
  inherit?(prior: KnownValues, data: PrivateData, config: Values): Ownership;
  /** The attributes, outputs included, as the server has them. What is omitted carries over from `prior`. */
  read(observation: Observation, prior: KnownValues, data: PrivateData): Values;
  /** The attributes of a guest that is being imported. `read` follows. */
  describe(guest: Guest): Values;
  /** Whether a refresh should ask a running guest for its addresses. By default it does. */
  wantsAddresses?(prior: KnownValues): boolean;
  /** Decides replacements and checks what needs no server, before anything is forecast. */
  prepare?(change: Change, data: PrivateData, report: Reporter): Promise<void> | void;
  /** Adds to the plan what `outputs` cannot say. Where it leaves the prior state, and nothing acts, the plan is empty. */
  forecast?(change: Change, forecast: Forecast, report: Reporter): void;
}
