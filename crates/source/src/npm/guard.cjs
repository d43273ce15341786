// Loaded into the user's npm before it starts. It keeps npm to the configured registries: a
// dependency on anything else is reported and taken out before npm sees it, and pacote, through
// which npm fetches everything, refuses whatever still gets through.
'use strict'
const fs = require('fs')
const path = require('path')
const zlib = require('zlib')
const Module = require('module')

const fromNpm = Module.createRequire(fs.realpathSync(process.argv[1]))
const npa = fromNpm('npm-package-arg')

const FIELDS = ['dependencies', 'optionalDependencies', 'peerDependencies']
const NAME = '(@[\\w~-][\\w.~-]*/)?[\\w~-][\\w.~-]*'
const IS_NAME = new RegExp(`^${NAME}$`)
const IS_PLACE = new RegExp(`^node_modules/${NAME}(/node_modules/${NAME})*$`)
const IS_VERSION = new RegExp(`^(npm:${NAME}@)?\\d+\\.\\d+\\.\\d+[\\w.+-]*$`)

const report = { unfetched: [], manifest: null }
const reportFile = path.resolve('report.json')
process.on('exit', () => fs.writeFileSync(reportFile, JSON.stringify(report)))

const entries = value => Object.entries(value && typeof value === 'object' ? value : {})
const refusal = message => Object.assign(new Error(message), { code: 'EREFUSED' })

function isRegistry (name, spec) {
  try {
    return IS_NAME.test(name) && typeof spec === 'string' && npa.resolve(name, spec).registry === true
  } catch {
    return false
  }
}

const given = file => (fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')) : {})
// What a lock takes from no registry is not taken from there either, whatever asks for it.
const elsewhere = given('elsewhere.json')
const offRegistry = new Set(elsewhere.names)

function cleanManifest (manifest, owner) {
  const bundled = manifest.bundleDependencies ?? manifest.bundledDependencies
  for (const field of FIELDS) {
    for (const [name, spec] of entries(manifest[field])) {
      const isPlain = isRegistry(name, spec)
      if (isPlain && !offRegistry.has(name)) continue
      delete manifest[field][name]
      if (IS_NAME.test(name) && (bundled === true || (Array.isArray(bundled) && bundled.includes(name)))) {
        manifest[field][name] = '*'
      } else if (!(field === 'peerDependencies' && manifest.peerDependenciesMeta?.[name]?.optional)) {
        report.unfetched.push({ owner, name, spec: isPlain ? `placed by ${elsewhere.file}` : String(spec) })
      }
    }
  }
}

function cleanOverrides (overrides, owner) {
  for (const [name, spec] of entries(overrides)) {
    if (typeof spec === 'object') {
      cleanOverrides(spec, owner)
    } else if (!/^\$[@\w]/.test(spec) && !isRegistry('any', spec)) {
      delete overrides[name]
      report.unfetched.push({ owner, name, spec: String(spec) })
    }
  }
}

// A lock keeps its versions and hashes. Its addresses go, so each package comes from the registry.
function cleanLock (lock, owner, withDev) {
  const keep = (name, entry) => {
    if (!entry || entry.link || (entry.dev && !withDev)) return false
    const { resolved, version } = entry
    // Only a hash shows that the registry's tarball is the one that the address meant.
    const usual = !resolved || (entry.integrity && /^https?:\/\/.*\/(-|download)\//.test(resolved))
    if (!usual || !IS_VERSION.test(version) || !IS_NAME.test(entry.name ?? name)) {
      report.unfetched.push({ owner, name, spec: String(resolved || version) })
      return false
    }
    for (const field of ['resolved', '_resolved', 'from', 'workspaces', 'devDependencies']) delete entry[field]
    return true
  }
  const cleanNested = dependencies => {
    for (const [name, entry] of entries(dependencies)) {
      if (keep(name, entry)) {
        cleanManifest({ dependencies: entry.requires }, name)
        cleanNested(entry.dependencies)
      } else {
        delete dependencies[name]
      }
    }
  }
  if (!lock.packages) return cleanNested(lock.dependencies)
  delete lock.dependencies
  lock.packages[''] = {}
  for (const [place, entry] of entries(lock.packages)) {
    const name = place.split('node_modules/').pop()
    if (IS_PLACE.test(place) && keep(name, entry)) cleanManifest(entry, name)
    else if (place) delete lock.packages[place]
  }
}

function rewrite (file, clean) {
  if (!fs.existsSync(file)) return
  let content
  try {
    content = JSON.parse(fs.readFileSync(file, 'utf8').replace(/^\uFEFF/, ''))
  } catch {
    return fs.rmSync(file, { recursive: true })
  }
  const before = JSON.stringify(content)
  clean(content)
  if (JSON.stringify(content) !== before) fs.writeFileSync(file, JSON.stringify(content, null, 2))
}

// Addresses that a registry itself gave for its tarballs.
const offered = new Set()

function admit (spec, options = {}) {
  const parsed = npa(spec, options.where)
  if (parsed.registry && (!options.resolved || offered.has(options.resolved))) return
  const address = parsed.registry ? options.resolved : parsed.type === 'remote' && parsed.fetchSpec
  if (address) {
    // npm moves the public registry's addresses to the configured one.
    const registries = entries(options).filter(([key]) => /^(@.*:)?registry$/.test(key))
    const moved = registries.some(([, registry]) => new URL(registry).origin === new URL(address).origin)
    const tail = address.slice(address.lastIndexOf('/-/'))
    if (offered.has(address) || (moved && [...offered].some(known => known.endsWith(tail)))) return
  }
  throw refusal(`${parsed.raw} is not a package of the configured registry`)
}

async function checkGrowth (tarball, spec) {
  if (tarball[0] !== 0x1f) return
  let room = Math.max(64 << 20, tarball.length * 100)
  for await (const chunk of zlib.createGunzip({ chunkSize: 1 << 20 }).end(tarball)) {
    if ((room -= chunk.length) < 0) throw refusal(`${npa(spec).name} expands to a hundred times its size`)
  }
}

const pins = new Map(entries(given('pins.json')))

// The newest of the pinned versions that fits, in place of the newest that the registry has.
function pinned (spec, options = {}) {
  const parsed = npa(spec, options.where)
  const { name, type, fetchSpec } = parsed.subSpec ?? parsed
  if (!pins.has(name) || !['range', 'tag'].includes(type)) return spec
  const version = fromNpm('semver').maxSatisfying(pins.get(name), type === 'tag' ? '*' : fetchSpec)
  return version ? npa.resolve(name, version) : spec
}

const guarded = new WeakSet()

function guard (pacote) {
  if (guarded.has(pacote)) return pacote
  guarded.add(pacote)
  const real = { ...pacote }
  for (const name of ['resolve', 'packument', 'tarball']) {
    pacote[name] = Object.assign(async (spec, options) => {
      admit(spec, options)
      return real[name](spec, options)
    }, real[name])
  }
  pacote.manifest = async (spec, options) => {
    admit(spec, options)
    const manifest = await real.manifest(pinned(spec, options), options)
    offered.add(manifest.dist?.tarball ?? manifest._resolved)
    report.manifest ??= JSON.parse(JSON.stringify(manifest))
    cleanManifest(manifest, manifest.name)
    return manifest
  }
  pacote.extract = async (spec, folder, options) => {
    await checkGrowth(await pacote.tarball(spec, options), spec)
    const result = await real.extract(spec, folder, options)
    const owner = npa(spec).name ?? path.basename(folder)
    for (const lock of ['package-lock.json', 'yarn.lock']) {
      fs.rmSync(path.join(folder, lock), { force: true, recursive: true })
    }
    rewrite(path.join(folder, 'package.json'), manifest => cleanManifest(manifest, owner))
    rewrite(path.join(folder, 'npm-shrinkwrap.json'), lock => cleanLock(lock, owner, false))
    return result
  }
  return pacote
}

guard(fromNpm('pacote'))
const load = Module._load
Module._load = function (request) {
  const loaded = load.apply(this, arguments)
  return request === 'pacote' ? guard(loaded) : loaded
}

let project
rewrite('package.json', manifest => {
  project = manifest
  cleanManifest(manifest, manifest.description)
  cleanOverrides(manifest.overrides, manifest.description)
})
rewrite('package-lock.json', lock => cleanLock(lock, project.description, project.config?.withDev))
