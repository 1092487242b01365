<?php
// The shop that test_advice.py describes, on Laravel with its default prefix. It runs under `php -S`.

require __DIR__ . '/../../support/laravel.php';

use Illuminate\Cache\RateLimiting\Limit;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\{Auth, Cache, DB, RateLimiter, Route};

function pause(): void
{
    if ($port = request()->header('Pause')) {
        fread(fsockopen('127.0.0.1', $port), 1);
    }
}

function show(string $ids, callable $keyOf): array
{
    $names = array_map(fn ($id) => Cache::remember($keyOf($id), 3600, function () use ($id) {
        $name = DB::table('products')->find($id)->name;
        pause();
        return $name;
    }), explode(',', $ids));
    return ['names' => $names, 'queries' => count(DB::getQueryLog())];
}

function listingKey(string $id): string
{
    return sha1("select * from products where id = $id");
}

function renameProduct(string $id, string $name): array
{
    Cache::lock("rename:$id", 10)->block(5, function () use ($id, $name) {
        DB::table('products')->where('id', $id)->update(['name' => $name]);
        Cache::deleteMultiple(["product:$id", listingKey($id)]);
    });
    return [];
}

$settings = [
    'auth.defaults.guard' => 'web',
    'auth.guards.web' => ['driver' => 'session', 'provider' => 'users'],
    'auth.providers.users' => ['driver' => 'database', 'table' => 'users'],
    'cache.default' => 'memcached',
    'cache.prefix' => 'laravel_cache',
    'cache.stores.memcached' => [
        'driver' => 'memcached',
        'servers' => [['host' => '127.0.0.1', 'port' => getenv('CACHE_PORT'), 'weight' => 1]],
    ],
    'database.default' => 'sqlite',
    'database.connections.sqlite' => ['driver' => 'sqlite', 'database' => getenv('DATABASE')],
    'session.driver' => 'memcached',
];

respond(Request::capture(), $settings, function () {
    DB::enableQueryLog();
    RateLimiter::for('api', fn ($request) => Limit::perHour(getenv('CALL_LIMIT'))
        ->by($request->header('X-Forwarded-For')));

    Route::middleware('web')->group(function () {
        Route::get('login/{id}', fn ($id) => ['user' => Auth::loginUsingId($id)->id]);
        Route::get('account', function () {
            session()->push('seen', uniqid());
            pause();
            return ['user' => Auth::id()];
        });
    });
    Route::middleware('throttle:api')->get('api', function () {
        pause();
        return [];
    });
    Route::get('products/{ids}', fn ($ids) => show($ids, fn ($id) => "product:$id"));
    Route::get('listings/{ids}', fn ($ids) => show($ids, listingKey(...)));
    Route::get('settings', fn () => show('1', fn () => 'site_settings'));
    Route::get('rename/{id}/{name}', renameProduct(...));
    Route::get('export/{first}/{count}', function ($first, $count) {
        foreach (range($first, $first + $count - 1) as $number) {
            Cache::put("export:$number", random_bytes(30_000), 3600);
        }
        return [];
    });
})->send();
