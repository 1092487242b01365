<?php
// Laravel as Debian packages it, which is the framework without an application's files.

require_once 'Illuminate/autoload.php';

use Illuminate\Config\Repository;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\{Application, Bootstrap, Exceptions\Handler, Http\Kernel};
use Illuminate\Http\Request;
use Illuminate\Routing\Middleware\ThrottleRequests;
use Illuminate\Session\Middleware\StartSession;
use Illuminate\Support\Facades\Facade;
use Symfony\Component\HttpFoundation\Response;

// Its version is older than PHP's.
error_reporting(E_ALL & ~E_DEPRECATED);

class SiteKernel extends Kernel
{
    protected $bootstrappers = [Bootstrap\BootProviders::class];
    protected $middlewareGroups = ['web' => [StartSession::class]];
    protected $routeMiddleware = ['throttle' => ThrottleRequests::class];
}

/** Answers one request with a new application. `$settings` has keys such as `cache.default`. */
function respond(Request $request, array $settings, callable $defineRoutes): Response
{
    $app = new Application(sys_get_temp_dir());
    $app->instance('config', new Repository([
        'app' => ['debug' => true],
        'logging' => ['default' => 'errors', 'channels' => ['errors' => ['driver' => 'errorlog']]],
        'session' => [
            'cookie' => 'laravel_session', 'lifetime' => 120, 'lottery' => [0, 1], 'path' => '/',
            'domain' => null, 'encrypt' => false, 'expire_on_close' => false,
        ],
        'view' => ['paths' => [], 'compiled' => sys_get_temp_dir()],
    ]));
    $app['config']->set($settings);
    $app->instance('env', 'production');
    $app->instance('request', $request);
    $app->singleton(ExceptionHandler::class, Handler::class);
    Facade::clearResolvedInstances();
    Facade::setFacadeApplication($app);
    foreach (['Auth', 'Cache', 'Cookie', 'Database', 'Filesystem', 'Hashing', 'Session', 'View'] as $part) {
        $app->register("Illuminate\\$part\\" . ($part === 'Hashing' ? 'Hash' : $part) . 'ServiceProvider');
    }
    $kernel = new SiteKernel($app, $app['router']);
    $defineRoutes();
    return $kernel->handle($request);
}
