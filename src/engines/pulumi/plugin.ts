import type { Member, PulumiPackage } from "../../schema/pulumi.ts";
import type { ResourceType } from "../../schema/resource.ts";
import type { Runtime } from "../core/runtime.ts";
import { GrpcError, Status } from "../grpc.ts";
import type { Log } from "./log.ts";
import { Report } from "./report.ts";
import { resourceShape, type Shape } from "./shape.ts";
import type { Bag } from "./wire.ts";

/** A resource type under one of its tokens. */
export interface Target {
  readonly member: Member;
  readonly type: ResourceType<unknown>;
  readonly shape: Shape;
}

/** What all calls to one plugin process share. */
export class Plugin {
  readonly #targets = new Map<string, Promise<Target>>();
  readonly #warnings = new Set<string>();

  constructor(
    readonly runtime: Runtime,
    readonly pkg: PulumiPackage,
    readonly log: Log,
  ) {}

  target(urn: string): Promise<Target> {
    const token = urn.split("::")[2]?.split("$").at(-1) ?? "";
    const target = this.#targets.get(token) ?? this.#load(token);
    this.#targets.set(token, target);
    return target;
  }

  member(kind: "resources" | "functions", token: string): Member {
    const member = this.pkg[kind].find((each) => each.token === token);
    if (member) return member;
    throw new GrpcError(
      Status.invalidArgument,
      `Drover ${this.runtime.provider.version} has no ${token} among its ${kind}.`,
    );
  }

  report(shape: Shape, urn: string, ...bags: Bag[]): Report {
    return new Report(this.log, shape, urn, bags, this.#warnings);
  }

  async #load(token: string): Promise<Target> {
    const member = this.member("resources", token);
    const type = await this.runtime.resource(member.type);
    return { member, type, shape: resourceShape(type, member) };
  }
}
