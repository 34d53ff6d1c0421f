/** How an API area declares its endpoints. */
import type { Caller } from "../model/caller.ts";
import type { Hooks } from "../model/cluster.ts";
import type { Job, TaskBody } from "../model/tasks.ts";
import { ApiError, forbidden } from "./errors.ts";
import { nodeName, storageId, vmid } from "./formats.ts";
import { type Major, type Param, type Params, type RawParams, readParams, text, type Values } from "./params.ts";

export type Method = "GET" | "POST" | "PUT" | "DELETE";

/** A file that came with a multipart request. */
export interface Upload {
  readonly size: number;
  /** The first 16 MiB. */
  readonly data: Buffer;
  /** By the request's `checksum-algorithm`, if it names one. */
  readonly checksum: string | undefined;
}

/** One request, on the node that handles it. */
export interface Call extends Job {
  /** The parameters as sent, with those of the path. A repeated key is joined with commas. */
  readonly raw: Readonly<Record<string, string>>;
  /** Members of the reply beside `data`, such as `total`. */
  readonly extra: Record<string, unknown>;
  readonly upload: Upload | undefined;
  /** Starts a task on this node and returns its UPID. */
  task(type: string, id: string | number, body: TaskBody): string;
}

/** Throws unless the caller may use an endpoint. It runs before the parameters are checked, and never for root@pam. */
export type Guard = (caller: Caller, raw: Readonly<Record<string, string>>) => void;

interface Traits {
  readonly allow: Guard;
  /** The one major version that has the endpoint. */
  readonly only?: Major;
  /** Its schema allows parameters that it does not declare. */
  readonly open?: boolean;
  /** Refused to API tokens. */
  readonly ticketOnly?: boolean;
  /** Handled by the node that was contacted, whichever node the path names. */
  readonly local?: boolean;
  /** Handed to the privileged daemon. The default is true for all but GET. */
  readonly privileged?: boolean;
  /** Milliseconds for which the real daemon is busy with it, used by the `real` profile. */
  readonly cost?: number | ((call: Call) => number);
}

export interface Route extends Traits {
  readonly method: Method;
  readonly path: string;
  readonly params: Params;
  readonly run: (call: Call, raw: RawParams) => unknown;
}

/** A part of the API: its endpoints, and what it does when other parts change. */
export interface Area extends Hooks {
  readonly routes: readonly Route[];
}

type Names<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | Names<Rest> : never;
type PathValues<Path> = {
  readonly [Name in Names<Path> as Name extends `${infer Stem}*` ? Stem : Name]: Name extends "vmid" ? number : string;
};
type Input<Path, P extends Params> = Values<P> & Omit<PathValues<Path>, keyof P>;

const PATH_PARAMS: Readonly<Record<string, Param>> = { node: nodeName, vmid, storage: storageId };

function verb(method: Method) {
  /**
   * `{name}` in the path is a parameter, plain text unless declared or well known; `{name*}` takes the rest of the path.
   * What the handler returns is the reply's `data`.
   */
  return <Path extends string, P extends Params = Record<never, Param>>(
    path: Path,
    spec: Traits & { readonly params?: P },
    handler: (call: Call, input: Input<Path, P>) => unknown,
  ): Route => {
    const inPath = [...path.matchAll(/\{([\w-]+)\*?\}/g)].map(([, name = ""]) => [name, PATH_PARAMS[name] ?? text()]);
    const params: Params = { ...Object.fromEntries(inPath), ...spec.params };
    return {
      ...spec,
      method,
      path,
      params,
      run: (call, raw) => handler(call, readParams(params, raw) as Input<Path, P>),
    };
  };
}

export const get = verb("GET");
export const post = verb("POST");
export const put = verb("PUT");
export const del = verb("DELETE");

/** No login is needed. */
export const world: Guard = () => {};
/** Anyone who has logged in. */
export const anyUser: Guard = () => {};
export const rootOnly: Guard = () => forbidden("user != root@pam");

function fill(path: string, raw: Readonly<Record<string, string>>): string {
  return path.replace(/\{([\w-]+)\}/g, (_, name: string) => raw[name] ?? "").replace(/(.)\/+$/, "$1");
}

/** All of `privileges` on `path`, in which `{name}` stands for a parameter. */
export function needs(path: string, ...privileges: string[]): Guard {
  return (caller, raw) => caller.require(fill(path, raw), ...privileges);
}

export function needsAny(path: string, ...privileges: string[]): Guard {
  return (caller, raw) => caller.requireAny(fill(path, raw), ...privileges);
}

export function allOf(...guards: Guard[]): Guard {
  return (caller, raw) => {
    for (const guard of guards) guard(caller, raw);
  };
}

export function either(...guards: Guard[]): Guard {
  return (caller, raw) => {
    for (const guard of guards) {
      try {
        return guard(caller, raw);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
      }
    }
    forbidden();
  };
}
