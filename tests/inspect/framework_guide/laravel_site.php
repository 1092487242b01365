<?php
// A Laravel site on the stores and the .env in the files that are named. It prints what it saw, as JSON.

require __DIR__ . '/../../support/laravel.php';

use Illuminate\Http\Request;
use Illuminate\Support\Facades\{Cache, Route};

const VISITORS = 40;

eval(file_get_contents($argv[1]));
$env = parse_ini_file($argv[2]);
// As a new application's config/cache.php and config/session.php read them.
$settings = [
    'cache.default' => $env['CACHE_DRIVER'],
    'cache.prefix' => $env['CACHE_PREFIX'],
    'cache.stores' => $stores,
    'session.driver' => $env['SESSION_DRIVER'],
    'session.store' => $env['SESSION_STORE'],
];

function routes(): void
{
    Route::middleware('web')->get('products/{number}', function ($number) {
        Cache::rememberForever("product:$number", fn () => str_repeat('An oak chair. ', 1000));
        return session()->increment('visits');
    });
}

$visitors = [];
foreach (range(1, VISITORS) as $number) {
    $cookie = null;
    foreach (range(1, 3) as $_) {
        $request = Request::create("/products/$number", cookies: ['laravel_session' => $cookie]);
        $response = respond($request, $settings, routes(...));
        $cookie = $response->headers->getCookies()[0]->getValue();
    }
    $visitors[] = ['cookie' => $cookie, 'visits' => (int) $response->getContent()];
}

config(['cache.stores.admin' => ['persistent_id' => null] + $stores['memcached']]);
Cache::remember('product:1001', 600, function () {
    Cache::store('admin')->forget('product:1001');
    return 'old';
});
$fills = [Cache::get('product:1001')];
Cache::remember('product:1001', 600, fn () => 'new');
$fills[] = Cache::get('product:1001');
echo json_encode(compact('visitors', 'fills'));
