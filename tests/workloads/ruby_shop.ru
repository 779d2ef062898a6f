# One page of a small shop, for Puma.
require "digest/md5"
require "erb"
require "json"

module Shop
  Order = Struct.new(:id, :item, :cents) do
    def price = format("%.2f", cents * 1.2 / 100)
  end

  class Page
    include ERB::Util
    ERB.new(<<~PAGE).def_method(self, "render(orders)", "page.erb")
      <% orders.each do |order| %><li><%= h(order.item.gsub(/\\d+/) { "#" + _1 }) %> <%= order.price %></li><% end %>
    PAGE

    def load = Array.new(100) { Order.new(_1, "<item #{_1}> #{Digest::MD5.hexdigest(_1.to_s)}", _1 * 7919 % 10_007) }

    def call(_request)
      orders = load.sort_by(&:cents)
      [200, {}, [render(orders), JSON.parse(JSON.generate(orders.map(&:to_h))).size.to_s]]
    end
  end
end

run Shop::Page.new
