# Rails's cache with a pool as large as its threads, as under Puma. It runs the story that is named,
# and prints what it saw as JSON.

require "active_support"
require "active_support/cache"
require "active_support/notifications"
require "active_support/core_ext/numeric/time"
require "connection_pool"
require "json"

ADDRESS, STORY, THREADS, LOAD_SECONDS = ARGV[0], ARGV[1], Integer(ARGV[2]), Float(ARGV[3])
POOL = { pool_size: THREADS, pool: { size: THREADS } }
CACHE = ActiveSupport::Cache.lookup_store(:mem_cache_store, ADDRESS, socket_timeout: 20, **POOL)
ADMIN = ActiveSupport::Cache.lookup_store(:mem_cache_store, ADDRESS, socket_timeout: 20)

def in_threads(&block) = Array.new(THREADS) { Thread.new(&block) }.map(&:value)

# The loads of each round, in which all threads read one absent key.
def crowd
  Array.new(4) do |round|
    loads = Queue.new
    in_threads do
      CACHE.fetch("p/home/#{round}", expires_in: 60) do
        loads << round
        sleep LOAD_SECONDS
        "page"
      end
    end
    loads.size
  end
end

# What is read of a row once the window has passed, if it changes during a load.
def stale
  busy = true
  # Other requests keep the pool's connections changing hands.
  others = Thread.new { in_threads { CACHE.read("other") && sleep(0.005) while busy } }
  options = { expires_in: 60, race_condition_ttl: 10 }
  keys = Array.new(10) { |row| "p/row/#{row}" }
  keys.last(6).each { |key| ADMIN.write(key, "expired", **options, expires_in: 1) }
  sleep 1.1
  keys.each_with_index do |key, row|
    CACHE.fetch(key, **options) do
      row.even? ? ADMIN.delete(key) : ADMIN.write(key, "new", **options)
      "old"
    end
  end
  busy = false
  others.join
  sleep 1.2
  keys.map { |key| CACHE.read(key) }
end

# The loads of a row that nothing changes, when its entry has expired once.
def expiry
  loads = 0
  read = -> { CACHE.fetch("p/row", expires_in: loads.zero? ? 1 : 60, race_condition_ttl: 10) { loads += 1 } }
  read.call
  2.times do
    sleep 1.1
    read.call
  end
  loads
end

CACHE.write("other", "value")
puts JSON.generate(send(STORY))
