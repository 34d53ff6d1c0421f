export function starts(program: string): boolean;
export function findBun(folder: string): { path?: string; trouble?: string };
