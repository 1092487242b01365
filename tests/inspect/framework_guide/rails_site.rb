# A Rails site on the settings in the file that is named. It prints what it saw, as JSON.

require "rails"
require "active_support/core_ext/integer/time"
require "active_record"
require "action_controller/railtie"
require "action_view/testing/resolvers"

VISITORS = 40
DESCRIPTION = "An oak chair. " * 1000

class Shop < Rails::Application
  config.load_defaults Rails::VERSION::STRING.to_f
  config.root = File.dirname(ARGV[0])
  config.cache_classes = true
  config.eager_load = false
  config.hosts.clear
  config.log_level = :error
  config.logger = Logger.new($stderr)
  config.secret_key_base = "test"
  instance_eval File.read(ARGV[0])
end
Shop.initialize!
Shop.routes.draw { resources :products, only: :show }

ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: File.join(Rails.root, "shop.db"))
ActiveRecord::Base.connection.create_table(:products) { |table| table.timestamps }

class Product < ActiveRecord::Base
  self.cache_versioning = true
end

class ProductsController < ActionController::Base
  prepend_view_path ActionView::FixtureResolver.new(
    "products/show.html.erb" => "<% cache @product do %><p>Offers</p><% end %><%= session[:visits] %>"
  )

  def show
    session[:visits] = session[:visits].to_i + 1
    Rails.cache.fetch("products/#{params[:id]}") { DESCRIPTION }
    @product = Product.find(params[:id])
  end
end

Product.transaction { VISITORS.times { Product.create! } }
visitors = Product.ids.map do |id|
  browser = ActionDispatch::Integration::Session.new(Rails.application)
  3.times { browser.get "/products/#{id}" }
  { cookie: browser.cookies.to_hash.values.first, visits: Integer(browser.response.body[/\d+\z/]) }
end

admin = ActiveSupport::Cache.lookup_store(*Shop.config.cache_store)
Rails.cache.fetch("products/1001") do
  admin.delete("products/1001")
  "old"
end
fills = [Rails.cache.read("products/1001")]
Rails.cache.fetch("products/1001") { "new" }
fills << Rails.cache.read("products/1001")
puts JSON.generate(visitors: visitors, fills: fills)
