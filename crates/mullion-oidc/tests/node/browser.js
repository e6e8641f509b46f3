// Follows an issuer's redirects with its cookies, as far as the first URL that is not the issuer's.
export async function browse(start) {
  const cookies = new Map();
  let url = new URL(start);
  for (const issuer = url.origin; url.origin === issuer; ) {
    const response = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    if (!response.headers.has("location")) throw new Error(await response.text());
    url = new URL(response.headers.get("location"), url);
  }
  return url;
}

if (process.argv[1] === import.meta.filename) console.log((await browse(process.argv[2])).search.slice(1));
