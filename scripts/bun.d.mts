export function findBun(folder: string): string;
