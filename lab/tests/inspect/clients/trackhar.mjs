// Prints each host and name that TrackHAR's value matching finds. Arguments: its module, a HAR, and the values as JSON.
import { readFileSync } from "fs";
const [module, path, values] = process.argv.slice(2);
const har = JSON.parse(readFileSync(path, "utf8"));
const results = await (await import(module)).process(har, { indicatorValues: JSON.parse(values) });
const hostOf = (index) => new URL(har.log.entries[index].request.url).hostname;
console.log(JSON.stringify(results.flatMap((found, index) => (found ?? []).map((one) => [hostOf(index), one.property]))));
